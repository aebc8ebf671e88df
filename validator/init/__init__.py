"""Drafts a first contract from sample events, a topic, a schema file or a Schema Registry subject."""
