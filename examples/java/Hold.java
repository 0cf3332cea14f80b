import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.regex.Pattern;

/** A job that runs on one machine at a time. Usage: java Hold.java [STEPS [TTL]] */
public class Hold {
    static final Duration STEP = Duration.ofMillis(100);

    public static void main(String[] args) throws InterruptedException {
        int steps = args.length > 0 ? Integer.parseInt(args[0]) : 50;
        String ttl = args.length > 1 ? args[1] : "10s";

        try (Lease lease = Lease.hold("nightly-report", ttl)) {
            for (int step = 1; step <= steps; step++) {
                // Nothing interrupts a step, so keep it short and give its calls a timeout.
                lease.require(STEP);
                // Send the token with each write, so that the resource can refuse an old holder.
                System.out.println("step " + step + " with token " + lease.token);
                Thread.sleep(STEP.toMillis());
            }
            lease.require(Duration.ZERO); // the last step may have overrun
        } catch (NotAcquired e) {
            System.err.println("did not get the lock: " + e.getMessage());
            System.exit(75);
        } catch (LeaseLost e) {
            System.err.println("lost the lock: " + e.getMessage());
            System.exit(76);
        }
        System.out.println("finished");
    }
}

class NotAcquired extends Exception {
    NotAcquired(String message) {
        super(message);
    }
}

class LeaseLost extends Exception {
    LeaseLost(String message) {
        super(message);
    }
}

/** A lock that the sidecar renews while the request is open. */
class Lease implements AutoCloseable {
    // A proxy could keep a dead holder's request open.
    private static final HttpClient HTTP = HttpClient.newBuilder()
            .proxy(HttpClient.Builder.NO_PROXY).version(HttpClient.Version.HTTP_1_1).build();

    final long token;
    private final long sentAtNanos;
    private final InputStream reply;
    private volatile String latest;

    static Lease hold(String name, String ttl) throws NotAcquired, InterruptedException {
        String address = System.getenv("SLUICE_HTTP_ADDR");
        if (address == null || address.isEmpty()) {
            address = "127.0.0.1:7420";
        }
        var request = HttpRequest.newBuilder(URI.create("http://" + address + "/v1/locks/hold"))
                .POST(HttpRequest.BodyPublishers.ofString("{\"name\":" + quote(name) + ",\"ttl\":" + quote(ttl) + "}"))
                .timeout(Duration.ofSeconds(10)) // for the reply to start
                .build();

        long sentAtNanos = System.nanoTime();
        try {
            var response = HTTP.send(request, HttpResponse.BodyHandlers.ofInputStream());
            var lines = new BufferedReader(new InputStreamReader(response.body(), UTF_8));
            String first = lines.readLine();
            if (response.statusCode() != 200 || first == null) {
                response.body().close();
                throw new NotAcquired(response.statusCode() + " " + first);
            }
            var lease = new Lease(sentAtNanos, response.body(), first);
            var follower = new Thread(() -> lease.follow(lines));
            follower.setDaemon(true);
            follower.start();
            return lease;
        } catch (IOException e) {
            throw new NotAcquired("no answer from the sidecar at " + address + ": " + e);
        }
    }

    private Lease(long sentAtNanos, InputStream reply, String grant) {
        this.token = number(grant, "token");
        this.sentAtNanos = sentAtNanos;
        this.reply = reply;
        this.latest = grant;
    }

    /** Throws unless the lease is safe for that much longer. */
    void require(Duration needed) throws LeaseLost {
        String line = latest;
        if (line.contains("\"event\":\"lost\"")) {
            throw new LeaseLost(line);
        }
        var safeFor = Duration.ofMillis(number(line, "waited_ms") + number(line, "valid_for_ms"));
        if (System.nanoTime() - sentAtNanos + needed.toNanos() >= safeFor.toNanos()) {
            throw new LeaseLost("no renewal came in time");
        }
    }

    /** Releases the lock. */
    @Override
    public void close() {
        try {
            reply.close();
        } catch (IOException e) {
            // The request is over already.
        }
    }

    private void follow(BufferedReader lines) {
        try {
            for (String line; (line = lines.readLine()) != null && line.endsWith("}"); ) {
                latest = line;
            }
        } catch (IOException e) {
            // If the reply breaks off, its last whole line still stands.
        }
    }

    // The JDK has no JSON library. If you have one, use it in place of these two.

    private static long number(String json, String field) {
        return Long.parseLong(Pattern.compile("\"" + field + "\":(\\d+)").matcher(json)
                .results().findFirst().orElseThrow().group(1));
    }

    private static String quote(String text) {
        var json = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            json.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
        }
        return json.append('"').toString();
    }
}
