import java.io.IOException;
import java.nio.file.Path;

/** Runs {@link Worker} in a second JVM, as build tools and application servers do. */
public final class Starter {
    private Starter() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        String classes = System.getProperty("java.class.path");
        System.exit(new ProcessBuilder(java, "-cp", classes, "Worker").inheritIO().start().waitFor());
    }
}
