import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.function.Predicate;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Kafka Streams as a gate. Arguments: SCHEMA BOOTSTRAP GROUP SOURCE VALID QUARANTINE.
 * The orders are framed Avro if SCHEMA is an .avsc file, and otherwise JSON.
 */
public final class KafkaStreamsGate {
    public static void main(String[] arguments) throws Exception {
        String schema = Files.readString(Path.of(arguments[0]));
        Predicate<byte[]> passes = arguments[0].endsWith(".avsc") ? new AvroOrders(schema) : new JsonOrders(schema);
        String valid = arguments[4];
        String quarantine = arguments[5];

        var topology = new StreamsBuilder();
        topology.stream(arguments[3], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .to((key, value, context) -> passes.test(value) ? valid : quarantine,
                        Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
        new KafkaStreams(topology.build(), settings(arguments[1], arguments[2])).start();
    }

    private static Properties settings(String bootstrapServers, String group) {
        var settings = new Properties();
        settings.put("bootstrap.servers", bootstrapServers);
        settings.put("application.id", group);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", "100");
        settings.put("enable.metrics.push", "false");
        settings.put("consumer.max.poll.records", "10000");
        settings.put("buffered.records.per.partition", "10000");
        settings.put("producer.batch.size", "262144");
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.linger.ms", "50");
        settings.put("producer.retry.backoff.ms", "10");
        return settings;
    }
}
