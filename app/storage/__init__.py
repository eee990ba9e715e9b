"""The one database that holds datasets and jobs: SQLite, or PostgreSQL for many nodes."""
