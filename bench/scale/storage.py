"""What the database takes on disk, by table, each with its indexes."""

import sqlite3
from contextlib import closing
from pathlib import Path

from bench.postgres import Postgres
from bench.report import Json

# The text of the logs. Each test's duration and place in the log count as part of its result.
LOG_TABLES = ["log_chunks", "log_objects"]
SQLITE_SIZES = """SELECT tbl_name, sum(pgsize) FROM dbstat('main', 1) AS pages JOIN sqlite_master USING (name)
    GROUP BY tbl_name"""
# Free pages count too.
SQLITE_TOTAL = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
POSTGRES_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"


def measure(data: Path, postgres: Postgres | None, results: int) -> Json:
    if postgres:
        tables = {table: int(size) for table, size in postgres.rows(POSTGRES_SIZES)}
        total = sum(tables.values())
    else:
        with closing(sqlite3.connect(f"{(data / 'portbot.db').as_uri()}?mode=ro", uri=True)) as database:
            tables = dict(database.execute(SQLITE_SIZES).fetchall())
            (total,) = database.execute(SQLITE_TOTAL).fetchone()
    logs = sum(tables.pop(table, 0) for table in LOG_TABLES)
    largest = sorted(tables.items(), key=lambda table: -table[1])[:10]
    return {
        "results": results,
        "bytes_per_result": (total - logs) / results,
        "mb_without_logs": (total - logs) / 1e6,
        "logs_mb": logs / 1e6,
        "largest_tables_mb": {table: size / 1e6 for table, size in largest},
    }
