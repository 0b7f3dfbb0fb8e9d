//! Backups across schema versions, with migrations that are made up for the tests.

use portbot_testkit::postgres_database;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};
use tempfile::TempDir;

use super::*;
use crate::error::StoreError;

/// `books` refers to `shelves`, which comes later by name.
const FIRST: &str = "CREATE TABLE shelves (id ID_COLUMN, label TEXT);
    CREATE TABLE books (id ID_COLUMN, shelf BIGINT NOT NULL REFERENCES shelves (id), lent BOOLEAN, cover BYTEA);";
const SECOND: &str = "ALTER TABLE shelves RENAME COLUMN label TO name;
    ALTER TABLE books ADD COLUMN place TEXT;
    UPDATE books SET place = (SELECT name FROM shelves WHERE id = shelf);
    INSERT INTO shelves (name) VALUES ('new');";

const OLD_BACKUP: &str = r#"{"portbot_backup":1,"portbot":"0.0.1","schema":1,"taken_at":5}
{"table":"shelves","columns":["id","label"]}
[3,null]
[7,"é \"top\""]
{"table":"books","columns":["id","shelf","lent","cover"]}
[1,7,true,"AP8="]
[2,3,null,null]
[9223372036854775807,3,false,""]
{"rows":5}
"#;

const AFTER_MIGRATING: &str = r#"{"table":"shelves","columns":["id","name"]}
[3,null]
[7,"é \"top\""]
[8,"new"]
{"table":"books","columns":["id","shelf","lent","cover","place"]}
[1,7,true,"AP8=","é \"top\""]
[2,3,null,null,null]
[9223372036854775807,3,false,"",null]
{"rows":6}
"#;

fn migrations(steps: &[&str]) -> Migrations {
    let migration = |(text, version): (&&str, i64)| {
        let sql = AssertSqlSafe(text.to_string()).into_sql_str();
        Migration::new(version, "step".into(), MigrationType::Simple, sql, false)
    };
    Migrations::new(&Migrator::with_migrations(steps.iter().zip(1..).map(migration).collect()))
}

async fn empty_databases(folder: &TempDir) -> [Database; 2] {
    [Database::Sqlite(folder.path().join("test.db")), Database::Postgres(postgres_database().await)]
}

async fn load(steps: &[&str], database: &Database, lines: &str) -> Result<Contents> {
    restore_with(&migrations(steps), database, &*zstd::encode_all(lines.as_bytes(), 1).unwrap(), LogOwner::Restored)
        .await
}

/// The lines after the header.
async fn dump(steps: &[&str], database: &Database) -> Result<String> {
    let mut file = Vec::new();
    back_up_with(&migrations(steps), database, &mut file).await?;
    Ok(String::from_utf8(zstd::decode_all(&*file).unwrap()).unwrap().split_once('\n').unwrap().1.to_owned())
}

#[tokio::test]
async fn an_older_backup_is_restored_at_its_schema_and_then_migrated() {
    let folder = tempfile::tempdir().unwrap();
    for database in empty_databases(&folder).await {
        let failing = load(&[FIRST, "UPDATE books SET shelf = 99"], &database, OLD_BACKUP).await;
        assert!(matches!(failing, Err(BackupError::Store(StoreError::Migration(_)))), "{failing:?}");
        assert_eq!(load(&[FIRST, SECOND], &database, OLD_BACKUP).await.unwrap().rows(), 5);
        assert_eq!(dump(&[FIRST, SECOND], &database).await.unwrap(), AFTER_MIGRATING);
        assert!(matches!(dump(&[FIRST], &database).await, Err(BackupError::Store(StoreError::TooNew(2)))));
        assert!(matches!(dump(&[FIRST, "SELECT 1"], &database).await, Err(BackupError::OtherSchema(2))));
    }
}

#[tokio::test]
async fn a_newer_binary_backs_an_older_database_up_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    for database in empty_databases(&folder).await {
        load(&[FIRST], &database, OLD_BACKUP).await.unwrap();
        assert_eq!(dump(&[FIRST, SECOND], &database).await.unwrap(), OLD_BACKUP.split_once('\n').unwrap().1);
    }
}

#[tokio::test]
async fn a_backup_that_does_not_fit_is_refused_and_leaves_the_database_empty() {
    let folder = tempfile::tempdir().unwrap();
    for database in empty_databases(&folder).await {
        for (from, to, complaint) in [
            (r#""portbot_backup":1"#, r#""portbot_backup":2"#, "from a newer Portbot (0.0.1)"),
            (r#""schema":1"#, r#""schema":2"#, "from a newer Portbot (0.0.1)"),
            ("portbot_backup", "other_backup", "not a Portbot backup"),
            ("label", "title", "tables differ"),
            ("{\"rows\":5}", "{\"table\":\"loans\",\"columns\":[]}", "tables differ"),
            ("[2,3,null,null]\n", "", "it has 4 of its 5 rows"),
            ("[2,3,null,null]", "[2,3,null]", "a row of `books`"),
            ("[2,3,null,null]", "[2,3,1,null]", "a row of `books`"),
            ("[2,3,null,null]", "[2,4,null,null]", "foreign key"),
            ("{\"rows\":5}\n", "", "cut off"),
            ("{\"rows\":5}\n", "{\"rows\":5}\n[]\n", "more follows its end"),
        ] {
            let error = load(&[FIRST], &database, &OLD_BACKUP.replace(from, to)).await.unwrap_err().to_string();
            assert!(error.to_lowercase().contains(&complaint.to_lowercase()), "with {to}: {error}");
            assert!(matches!(dump(&[FIRST], &database).await, Err(BackupError::NoDatabase)));
        }
        load(&[FIRST], &database, OLD_BACKUP).await.unwrap();
        assert!(matches!(load(&[FIRST], &database, OLD_BACKUP).await, Err(BackupError::NotEmpty)));
    }
}
