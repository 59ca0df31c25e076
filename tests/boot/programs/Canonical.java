// Reads lines of "MESSAGE HEX", and prints Java's deterministic bytes for each message.

import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.DiscardUnknownFieldsParser;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import java.util.HexFormat;
import java.util.Scanner;

public class Canonical {
  public static void main(String[] args) throws Exception {
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      String[] words = lines.nextLine().split(" ", -1);
      Class<?> type = Class.forName("org.tensorflow.proto." + words[0]);
      Parser<? extends Message> parser =
          ((Message) type.getMethod("getDefaultInstance").invoke(null)).getParserForType();
      // A field that Java does not know must not be copied through.
      Message message = DiscardUnknownFieldsParser.wrap(parser).parseFrom(HexFormat.of().parseHex(words[1]));
      byte[] bytes = new byte[message.getSerializedSize()];
      CodedOutputStream out = CodedOutputStream.newInstance(bytes);
      out.useDeterministicSerialization();
      message.writeTo(out);
      System.out.println(HexFormat.of().formatHex(bytes));
    }
  }
}
