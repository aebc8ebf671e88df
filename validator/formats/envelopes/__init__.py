"""Takes the event out of its envelope. Start at connect.py for Kafka Connect and Debezium, or at cloudevents.py."""
