import com.networknt.schema.OutputFormat;
import com.networknt.schema.Schema;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SchemaRegistryConfig;
import com.networknt.schema.SpecificationVersion;
import java.time.OffsetDateTime;
import java.util.function.Predicate;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Checks an order in JSON with networknt's validator, and then the two rules. */
final class JsonOrders implements Predicate<byte[]> {
    private static final JsonMapper JSON = JsonMapper.shared();
    private final Schema schema;

    JsonOrders(String schemaText) {
        var config = SchemaRegistryConfig.builder().formatAssertionsEnabled(true).build();
        schema = SchemaRegistry
                .withDefaultDialect(SpecificationVersion.DRAFT_2020_12, builder -> builder.schemaRegistryConfig(config))
                .getSchema(schemaText);
        schema.initializeValidators();
    }

    @Override
    public boolean test(byte[] value) {
        JsonNode event;
        try {
            event = JSON.readTree(value);
        } catch (JacksonException malformed) {
            return false;
        }
        return schema.validate(event, OutputFormat.BOOLEAN)
                && event.get("discount").doubleValue() <= event.get("total").doubleValue()
                && !time(event, "updated_at").isBefore(time(event, "created_at"));
    }

    private static OffsetDateTime time(JsonNode event, String field) {
        return OffsetDateTime.parse(event.get(field).stringValue());
    }
}
