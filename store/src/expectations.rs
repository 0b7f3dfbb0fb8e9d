//! The expected failures and skips that people have recorded.

use portbot_model::Millis;
use portbot_model::api::Expectation;

use crate::codec::{from_json, to_json};
use crate::error::Result;
use crate::sql::{Query, Reader, Transaction, sql};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExpectationRow {
    pub id: i64,
    /// The target's tip when it was recorded.
    pub landing: u32,
    pub expectation: Expectation,
    /// Who withdrew or replaced it, and when.
    pub withdrawn: Option<(String, Millis)>,
}

impl ExpectationRow {
    pub fn is_in_force_at(&self, time: Millis) -> bool {
        self.expectation.at <= time && self.withdrawn.as_ref().is_none_or(|(_, at)| time < *at)
    }
}

#[derive(sqlx::FromRow)]
struct Columns {
    id: i64,
    #[sqlx(try_from = "i64")]
    landing: u32,
    test: String,
    variants: String,
    outcomes: String,
    reason: String,
    actor: String,
    at: Millis,
    withdrawn_by: Option<String>,
    withdrawn_at: Option<Millis>,
}

fn of_target((project, target): (&str, &str)) -> Query {
    sql!("SELECT * FROM expectations WHERE project = $1 AND target = $2", project, target)
}

impl Reader {
    /// All that a target has ever had, oldest first.
    pub async fn expectations(&mut self, scope: (&str, &str)) -> Result<Vec<ExpectationRow>> {
        self.expectation_rows(of_target(scope)).await
    }

    pub async fn expectations_in_force(&mut self, scope: (&str, &str)) -> Result<Vec<Expectation>> {
        let rows = self.expectation_rows(of_target(scope).then(" AND withdrawn_at IS NULL")).await?;
        Ok(rows.into_iter().map(|row| row.expectation).collect())
    }

    async fn expectation_rows(&mut self, query: Query) -> Result<Vec<ExpectationRow>> {
        let row = |Columns { id, landing, test, variants, outcomes, reason, actor, at, withdrawn_by, withdrawn_at }| {
            let (variants, outcomes) = (from_json(&variants)?, from_json(&outcomes)?);
            let expectation = Expectation { test, variants, outcomes, reason, actor, at };
            Ok(ExpectationRow { id, landing, expectation, withdrawn: withdrawn_by.zip(withdrawn_at) })
        };
        self.all(query.then(" ORDER BY id")).await?.into_iter().map(row).collect()
    }
}

impl Transaction {
    pub async fn add_expectation(&mut self, scope: (&str, &str), landing: u32, new: &Expectation) -> Result<()> {
        let text = "INSERT INTO expectations (project, target, landing, test, variants, outcomes, reason, actor, at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let Expectation { test, variants, outcomes, reason, actor, at } = new;
        let query =
            sql!(text, scope.0, scope.1, landing, test, to_json(variants), to_json(outcomes), reason, actor, *at);
        self.execute(query).await.map(drop)
    }

    pub async fn withdraw_expectation(
        &mut self,
        scope: (&str, &str),
        test: &str,
        actor: &str,
        at: Millis,
    ) -> Result<()> {
        let text = "UPDATE expectations SET withdrawn_by = $4, withdrawn_at = $5
            WHERE project = $1 AND target = $2 AND test = $3 AND withdrawn_at IS NULL";
        self.execute(sql!(text, scope.0, scope.1, test, actor, at)).await.map(drop)
    }
}
