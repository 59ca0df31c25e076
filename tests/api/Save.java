import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Saves clusters with the default HttpClient, which offers HTTP/2 by sending `Upgrade: h2c`. */
public class Save {
    static final HttpClient CLIENT = HttpClient.newHttpClient();

    public static void main(String[] arguments) throws Exception {
        String url = arguments[0], token = arguments[1];
        save(url + "-small", token, 2);
        save(url + "-large", token, 20_000);
        save(url + "-refused", "wrong", 20_000);
    }

    static void save(String url, String token, int tasks) throws Exception {
        String body = IntStream.range(0, tasks)
                .mapToObj(index -> "\"node" + index + ":2222\"")
                .collect(Collectors.joining(",", "{\"worker\": [", "]}"));
        HttpRequest request = HttpRequest.newBuilder(URI.create(url))
                .header("Authorization", "Bearer " + token)
                .PUT(HttpRequest.BodyPublishers.ofString(body))
                .build();
        System.out.println(CLIENT.send(request, HttpResponse.BodyHandlers.discarding()).statusCode());
    }
}
