//! Finding out what stands between this process and Postgres.

use sqlx::{Connection, Error, PgConnection, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// A transaction pooler, such as PgBouncer.
    Pooler {
        /// It prepares a client's statements again on whichever server connection runs them.
        keeps_statements: bool,
        /// Its server connections start with the settings that a direct connection makes for itself.
        has_settings: bool,
    },
}

impl Route {
    /// Whether each statement needs a transaction of its own, which takes four round trips in place of one. That keeps
    /// preparing and running it on one server connection, and gives it a timeout.
    pub fn wraps_statements(self) -> bool {
        !matches!(self, Route::Direct | Route::Pooler { keeps_statements: true, has_settings: true })
    }

    pub(super) async fn detect(connection: &mut PgConnection) -> Result<Route, Error> {
        // Postgres has the name from the client's first packet. A pooler can only pass it on later, with `SET`.
        let settings = "SELECT (setting, source) = ('baton', 'client'),
                current_setting('statement_timeout')::interval BETWEEN '1ms' AND '7s'
                    AND NOT current_setting('enable_seqscan')::boolean AND NOT current_setting('jit')::boolean
            FROM pg_settings WHERE name = 'application_name'";
        let found = sqlx::raw_sql(settings).fetch_one(&mut *connection).await?;
        if found.get(0) {
            return Ok(Route::Direct);
        }
        // A pooler that keeps statements gives them names of its own, so that two clients' cannot clash. One that does
        // not would leave this one on the server connection, so it is closed inside the transaction.
        let is_renamed = "SELECT bool_and(name NOT LIKE 'sqlx%') IS TRUE FROM pg_prepared_statements WHERE statement = current_query()";
        sqlx::raw_sql("BEGIN").execute(&mut *connection).await?;
        let keeps_statements = sqlx::query_scalar(is_renamed).fetch_one(&mut *connection).await;
        connection.clear_cached_statements().await?;
        sqlx::raw_sql("ROLLBACK").execute(connection).await?;
        // Another client may have left a statement of the same name there, which is an answer too.
        Ok(Route::Pooler { keeps_statements: keeps_statements.unwrap_or(false), has_settings: found.get(1) })
    }
}
