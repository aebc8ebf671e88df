import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/**
 * Checks an order in Avro with Confluent's framing. Apache Avro decodes it, which checks the types and the enums. The
 * constraints and rules of contracts/orders/1.yaml are written out here.
 *
 * <p>The decoder, the record and the matchers are reused to save allocations, so only one thread may call it.
 */
final class AvroOrders implements Predicate<byte[]> {
    // The framing is a zero byte and then the schema's id, which benchmarks/binary_orders.py sets.
    private static final int FRAMING_BYTES = 5;
    private static final int SCHEMA_ID = 1;

    private final Matcher uuid = matcher("\\p{XDigit}{8}-\\p{XDigit}{4}-\\p{XDigit}{4}-\\p{XDigit}{4}-\\p{XDigit}{12}");
    private final Matcher email = matcher("[^@\\s]+@[^@\\s.]+(?:\\.[^@\\s.]+)+");
    private final Matcher zip = matcher("[0-9]{5}");
    private final Matcher country = matcher("[A-Z]{2}");
    private final Matcher sku = matcher("SKU-[0-9]{5}");
    private final GenericDatumReader<GenericRecord> reader;
    private BinaryDecoder decoder;
    private GenericRecord order;

    AvroOrders(String schemaText) {
        Schema schema = new Schema.Parser().parse(schemaText);
        reader = new GenericDatumReader<>(schema, schema, new GenericData().setFastReaderEnabled(true));
    }

    @Override
    public boolean test(byte[] value) {
        return decode(value)
                && matches(uuid, order.get("event_id"))
                && (long) order.get("customer_id") >= 1
                && matches(email, order.get("email"))
                && amountsPass((double) order.get("total"), (double) order.get("discount"))
                && (long) order.get("updated_at") >= (long) order.get("created_at")
                && (order.get("coupon") == null || hasLength(order.get("coupon"), 0, 20))
                && addressPasses((GenericRecord) order.get("address"))
                && itemsPass((List<?>) order.get("items"));
    }

    private boolean decode(byte[] value) {
        if (value.length < FRAMING_BYTES || value[0] != 0 || ByteBuffer.wrap(value).getInt(1) != SCHEMA_ID) {
            return false;
        }
        decoder = DecoderFactory.get().binaryDecoder(value, FRAMING_BYTES, value.length - FRAMING_BYTES, decoder);
        try {
            order = reader.read(order, decoder);
            return decoder.isEnd();
        } catch (IOException | RuntimeException malformed) {
            return false;
        }
    }

    private static boolean amountsPass(double total, double discount) {
        return discount >= 0 && discount <= total && total <= 1_000_000;
    }

    private boolean addressPasses(GenericRecord address) {
        return hasLength(address.get("street"), 1, 100)
                && hasLength(address.get("city"), 1, Integer.MAX_VALUE)
                && matches(zip, address.get("zip"))
                && matches(country, address.get("country"));
    }

    private boolean itemsPass(List<?> items) {
        for (Object each : items) {
            var item = (GenericRecord) each;
            int quantity = (int) item.get("qty");
            if (!(matches(sku, item.get("sku")) && quantity >= 1 && quantity <= 999 && (double) item.get("price") >= 0)) {
                return false;
            }
        }
        return !items.isEmpty() && items.size() <= 50;
    }

    private static boolean hasLength(Object value, int least, int most) {
        String text = value.toString();
        int length = text.codePointCount(0, text.length());
        return length >= least && length <= most;
    }

    private static boolean matches(Matcher matcher, Object value) {
        return matcher.reset(value.toString()).matches();
    }

    private static Matcher matcher(String pattern) {
        return Pattern.compile(pattern).matcher("");
    }
}
