//! Leader election among servers that share a database. A leader holds a row of `duties`, and keeps renewing it.

use portbot_model::Millis;

use crate::error::Result;
use crate::sql::{Transaction, sql};

impl Transaction {
    /// Makes `server` the leader for `name`, or renews its term. False if another server's term has not expired.
    pub async fn try_lead(&mut self, name: &str, server: &str, now: Millis, expires_at: Millis) -> Result<bool> {
        let text = "INSERT INTO duties (name, server, expires_at) VALUES ($1, $2, $4)
            ON CONFLICT (name) DO UPDATE SET server = $2, expires_at = $4
            WHERE duties.server = $2 OR duties.expires_at < $3";
        Ok(self.execute(sql!(text, name, server, now, expires_at)).await? == 1)
    }

    pub async fn end_term(&mut self, name: &str, server: &str) -> Result<()> {
        self.execute(sql!("DELETE FROM duties WHERE name = $1 AND server = $2", name, server)).await.map(drop)
    }

    /// Ends all of a server's terms as leader.
    pub async fn resign(&mut self, server: &str) -> Result<()> {
        self.execute(sql!("DELETE FROM duties WHERE server = $1", server)).await.map(drop)
    }

    /// Tests that writes work. The row has a random name, so that this never waits for another server's lock.
    pub(crate) async fn insert_and_delete_a_row(&mut self) -> Result<()> {
        let name = format!("write test {:x}", getrandom::u64().expect("the system gives random numbers"));
        self.execute(sql!("INSERT INTO duties (name, server, expires_at) VALUES ($1, '', 0)", &name)).await?;
        self.execute(sql!("DELETE FROM duties WHERE name = $1", name)).await.map(drop)
    }
}
