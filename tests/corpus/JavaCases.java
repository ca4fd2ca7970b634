import java.util.Arrays;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/** Cases in Java. corpus.h has the command line. */
public final class JavaCases {
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final BlockingQueue<Boolean> ITEMS = new ArrayBlockingQueue<>(4);
    private static boolean fixed;
    private static int scale;
    private static long sum = 1;

    private JavaCases() {}

    private static void integrate(int steps) {
        long value = sum;
        for (int i = 0; i < steps; i++) {
            value = value * 31 + (value >> 7) + i;
        }
        sum = value;
    }

    private static void fetch(int milliseconds) throws InterruptedException {
        Thread.sleep(milliseconds);
    }

    private static void refresh(boolean byMonitor) throws InterruptedException {
        for (int i = 0; i < 4 * scale; i++) {
            fetch(fixed ? 40 : 0);
            if (byMonitor) {
                synchronized (MONITOR) {
                    fetch(fixed ? 0 : 40);
                }
                continue;
            }
            LOCK.lock();
            try {
                fetch(fixed ? 0 : 40);
            } finally {
                LOCK.unlock();
            }
        }
    }

    private static final class Worker extends Thread {
        private final String task;

        Worker(String task) {
            this.task = task;
            start();
        }

        @Override
        public void run() {
            try {
                if (!task.equals("java_queue")) {
                    refresh(task.equals("java_monitor"));
                    return;
                }
                while (ITEMS.take()) {
                    Thread.sleep(2);
                }
            } catch (InterruptedException error) {
                throw new IllegalStateException(error);
            }
        }
    }

    public static void main(String[] words) throws InterruptedException {
        String task = words[0];
        fixed = Arrays.asList(words).contains("fixed");
        scale = Integer.parseInt(words[words.length - 1]);
        if (task.equals("java_loop")) {
            for (int i = 0; i < 300 * scale; i++) {
                integrate(fixed ? 250_000 : 1_000_000);
            }
        } else if (task.equals("java_queue")) {
            Worker consumer = new Worker(task);
            for (int i = 0; i < 20 * scale; i++) {
                fetch(fixed ? 5 : 20);
                ITEMS.put(true);
            }
            ITEMS.put(false);
            consumer.join();
        } else {
            for (Worker worker : new Worker[] {new Worker(task), new Worker(task), new Worker(task)}) {
                worker.join();
            }
        }
    }
}
