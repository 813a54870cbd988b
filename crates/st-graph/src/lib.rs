//! Subjects, fields, acyclic dependency edges and an append-only log on SQLite.
