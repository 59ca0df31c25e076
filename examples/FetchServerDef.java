// Fetches one task's ServerDef and parses it. With CLUSTERBOOK_URL and CLUSTERBOOK_TOKEN set:
//
//   mkdir out && protoc -I protos --java_out=out $(find protos -name '*.proto')
//   javac -cp protobuf.jar -d out $(find out -name '*.java') examples/FetchServerDef.java
//   java -cp protobuf.jar:out FetchServerDef NAME JOB INDEX [protobuf|delimited]

import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import org.tensorflow.proto.JobDef;
import org.tensorflow.proto.ServerDef;

public class FetchServerDef {
  public static void main(String[] args) throws Exception {
    String form = args.length > 3 ? args[3] : "protobuf";
    String url = String.format("%s/api/v1/clusters/%s/tasks/%s/%s?as=%s",
        System.getenv("CLUSTERBOOK_URL"), args[0], args[1], args[2], form);
    HttpRequest request = HttpRequest.newBuilder(URI.create(url))
        .version(HttpClient.Version.HTTP_1_1)
        .header("Authorization", "Bearer " + System.getenv("CLUSTERBOOK_TOKEN"))
        .build();
    HttpResponse<InputStream> response =
        HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofInputStream());
    if (response.statusCode() != 200) {
      System.err.println(new String(response.body().readAllBytes(), "UTF-8"));
      System.exit(1);
    }

    ServerDef task = form.equals("delimited")
        ? ServerDef.parseDelimitedFrom(response.body())
        : ServerDef.parseFrom(response.body());
    for (JobDef job : task.getCluster().getJobList()) {
      if (job.getName().equals(task.getJobName())) {
        System.out.printf("%s/%d listens at %s%n",
            job.getName(), task.getTaskIndex(), job.getTasksOrThrow(task.getTaskIndex()));
      }
    }
  }
}
