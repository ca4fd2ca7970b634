import java.util.concurrent.locks.ReentrantLock;

/** Locks and work at lines that the tests find by their comments. It is Java 8. */
public final class Sites implements Runnable {
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Thread[] WORKERS = new Thread[2];
    private static boolean wasEntered, wasLocked;
    private static long sum = 1;
    private static volatile Object garbage;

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

    /** The first to get each lock keeps it until the other waits, however late that comes. */
    @Override
    public void run() {
        Thread other = WORKERS[WORKERS[0] == Thread.currentThread() ? 1 : 0];
        synchronized (MONITOR) { // enters the monitor
            while (!wasEntered && other.getState() != Thread.State.BLOCKED) {
                nap();
            }
            wasEntered = true;
            nap();
        } // leaves the monitor
        LOCK.lock(); // takes the lock
        try {
            while (!wasLocked && !LOCK.hasQueuedThreads()) {
                nap();
            }
            wasLocked = true;
            nap();
        } finally {
            LOCK.unlock(); // releases the lock
        }
    }

    private static void contend() throws InterruptedException {
        for (int i = 0; i < WORKERS.length; i++) {
            WORKERS[i] = new Thread(new Sites(), "a worker with a long name " + i);
        }
        for (Thread worker : WORKERS) {
            worker.start();
        }
        for (Thread worker : WORKERS) {
            worker.join();
        }
    }

    public static void main(String[] words) throws InterruptedException {
        if (words[0].equals("locks")) {
            contend();
        }
        for (int i = 0; words[0].equals("litters") && i < 1000000; i++) {
            garbage = new ReentrantLock();
        }
        for (long left = Long.parseLong(words[1]); left > 0; left--) {
            crunch(); // calls crunch
        }
        System.out.println(sum);
    }
}
