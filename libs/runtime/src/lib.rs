//! freeboard's log on Kafka and SQLite, its stage loop and its telemetry.
