//! One traced call and some work, in a generic method of a trait.

extern "C" {
    fn pthread_mutex_lock(lock: *mut [u64; 8]) -> i32;
    fn pthread_mutex_unlock(lock: *mut [u64; 8]) -> i32;
    fn clock() -> i64;
}

static mut BOOK_LOCK: [u64; 8] = [0; 8];

trait Post {
    fn post(&self);
}

impl<T> Post for [T; 2] {
    #[inline(never)]
    fn post(&self) {
        unsafe {
            pthread_mutex_lock(std::ptr::addr_of_mut!(BOOK_LOCK)); // post locks here
            pthread_mutex_unlock(std::ptr::addr_of_mut!(BOOK_LOCK));
            let end = clock() + 80_000;
            while clock() < end {
                for i in 0..200_000 {
                    std::ptr::read_volatile(&i);
                }
            }
        }
    }
}

fn main() {
    [1u8, 2].post();
}
