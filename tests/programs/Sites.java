import java.util.concurrent.locks.ReentrantLock;

/** Locks and work at lines that the tests find by their comments. It is Java 8. */
public final class Sites implements Runnable {
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static long sum = 1;

    private static long mix(long value) {
        return (value * 31 + (value >> 7)) * 31 % 1000003; // mixes
    }

    private static void crunch() {
        long value = sum;
        for (int i = 0; i < 20000; i++) {
            value = mix(value + i); // crunches
        }
        sum = value;
    }

    private static void nap() {
        try {
            Thread.sleep(60); // naps
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    @Override
    public void run() {
        synchronized (MONITOR) { // enters the monitor
            nap();
        } // leaves the monitor
        LOCK.lock(); // takes the lock
        try {
            nap();
            nap();
        } finally {
            LOCK.unlock(); // releases the lock
        }
    }

    public static void main(String[] words) throws InterruptedException {
        Thread[] threads = new Thread[words[0].equals("locks") ? 2 : 0];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(new Sites(), "a worker with a long name " + i);
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        for (long left = Long.parseLong(words[1]); left > 0; left--) {
            crunch(); // calls crunch
        }
        System.out.println(sum);
    }
}
