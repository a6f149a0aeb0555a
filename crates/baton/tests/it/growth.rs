//! A read costs the same however much is stored, even on a plan that Postgres made for a table that was nearly empty.

use crate::support::*;

const READS: i64 = 10;

/// Ends the server's connections, which makes Postgres publish their counts.
async fn blocks_read(server: &Server) -> i64 {
    server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'baton'").await;
    server.count("SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read FROM pg_statio_user_tables WHERE relname = 'conversations'").await
}

/// The blocks that `reads` of the newest conversation or of a list take, together with the filling before them.
async fn cost_after_growth(statistics: &str, reads: i64, list: Option<&str>) -> i64 {
    let server = Server::with(&library(), None).await;
    server.execute("ALTER TABLE conversations SET (autovacuum_enabled = off)").await;
    let first = server.chat().await;
    server.execute(statistics).await;
    // Postgres settles on a plan after five runs.
    for _ in 0..8 {
        assert_eq!(server.get(&first.path("")).await.status, 200);
    }
    let older = "INSERT INTO conversations (tenant, version_id, id, accepted, done, format, status, wrapped_key, state)
        SELECT tenant, version_id, lpad(to_hex(n), 32, '0')::uuid, 1, 1, format, status, wrapped_key, state
        FROM conversations, generate_series(1, 20000) n";
    server.execute(older).await;
    let newest = server.chat().await;
    if list.is_some() {
        server.execute("ANALYZE").await;
    }
    for _ in 0..reads {
        assert_eq!(server.get(list.unwrap_or(&newest.path(""))).await.status, 200);
    }
    blocks_read(&server).await
}

#[tokio::test]
async fn reading_a_conversation_scans_no_others() {
    for statistics in ["SELECT 'none yet'", "ANALYZE"] {
        let extra = cost_after_growth(statistics, READS, None).await - cost_after_growth(statistics, 0, None).await;
        assert!((READS..30 * READS).contains(&extra), "{extra} blocks after {statistics}");
    }
}

#[tokio::test]
async fn listing_a_status_that_none_has_scans_no_others() {
    let cost = |reads| cost_after_growth("ANALYZE", reads, Some("/v1/conversations?status=escalated"));
    let extra = cost(READS).await - cost(0).await;
    assert!((READS..30 * READS).contains(&extra), "{extra} blocks");
}

/// The blocks of all of Baton's tables that one read of `path` takes, and what it gives.
async fn cost_of(server: &Server, path: &str) -> (i64, Vec<Value>) {
    let all_blocks = async || {
        blocks_read(server).await;
        let sum = "SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::bigint FROM pg_statio_user_tables
            WHERE relname IN ('conversations', 'turns', 'trace_shapes')";
        server.count(sum).await
    };
    let before = all_blocks().await;
    let page = eventually("a new connection", async || server.get(path).await.body["data"].as_array().cloned()).await;
    (all_blocks().await - before, page)
}

#[tokio::test]
async fn a_page_costs_the_same_for_a_user_with_many_conversations_and_a_project_with_many_versions() {
    let server = Server::prepared().await.replica(baton_router::Role::Gateway, None).await;
    server.deploy(&library()).await;
    server.chat_with(json!({"user_id": "regular"})).await;
    // The user's turns come after 2,000 of other people's, and before as many.
    let fill = "ALTER TABLE conversations SET (autovacuum_enabled = off); ALTER TABLE turns SET (autovacuum_enabled = off);
        INSERT INTO project_versions (tenant, id, project, number, source)
        SELECT tenant, -n, project, n + 1, '{}' FROM project_versions, generate_series(1, 3000) n;
        CREATE TEMP TABLE made AS SELECT n, lpad(to_hex(n), 32, '0')::uuid AS own, CASE WHEN n BETWEEN 2001 AND 12000 THEN 'regular' END AS owner
        FROM generate_series(1, 14000) n;
        INSERT INTO conversations (tenant, version_id, id, user_id, has_old_turns, accepted, done, format, status, wrapped_key, state)
        SELECT tenant, -1 - n % 3000, own, owner, false, 1, 1, format, status, wrapped_key, '' FROM conversations, made;
        INSERT INTO turns SELECT tenant, turn, own, n, at, shape, trace_id, first_event, first_trace_event, first_message, end_message,
            NULL, NULL, status, agent, '[]', trace, owner FROM turns, made;
        DELETE FROM turns WHERE position > 14000; ANALYZE";
    server.execute(fill).await;
    for list in
        ["traces?user_id=regular", "traces?project=test", "conversations?user_id=regular", "conversations?project=test"]
    {
        for order in ["asc", "desc"] {
            let (blocks, page) = cost_of(&server, &format!("/v1/{list}&order={order}&limit=10")).await;
            // The walk of 250 turns takes under 2,000 blocks. A probe for each version or conversation would add 3,000.
            assert!(page.len() == 10 && blocks < 2_500, "{list}, {order}: {} items in {blocks} blocks", page.len());
        }
    }
    let (blocks, page) = cost_of(&server, "/v1/conversations?status=escalated").await;
    assert!(page.is_empty() && blocks < 100, "{blocks} blocks");
}

#[tokio::test]
async fn a_rare_trace_filter_costs_the_same_with_many_versions() {
    let server = Server::prepared().await.replica(baton_router::Role::Gateway, None).await;
    server.deploy(&library()).await;
    server.chat().await;
    // Each of 5,000 versions has a turn of its own shape. Only the last has a refusal.
    let fill = "ALTER TABLE turns SET (autovacuum_enabled = off); ALTER TABLE trace_shapes SET (autovacuum_enabled = off);
        INSERT INTO project_versions (tenant, id, project, number, source)
        SELECT tenant, -n, project, n + 1, '{}' FROM project_versions, generate_series(1, 5000) n;
        INSERT INTO trace_shapes SELECT t.id, n, -n, 'type ' || e, 'Desk', '', '' FROM tenants t, generate_series(1, 5000) n, generate_series(1, 20) e;
        INSERT INTO trace_shapes SELECT id, 5000, -5000, 'decision', 'Desk', '', 'refused' FROM tenants;
        INSERT INTO turns SELECT tenant, n, conversation, n, at, n, trace_id, n, n, n, n, NULL, NULL, status, agent, '[]', trace
        FROM turns, generate_series(1, 5000) n;
        ANALYZE";
    server.execute(fill).await;
    let (walk, _) = cost_of(&server, "/v1/traces?type=unheard&limit=1").await;
    for filter in ["outcome=refused", "agent=Desk&type=decision&project=test", "project=test&version=5001"] {
        let (blocks, _) = cost_of(&server, &format!("/v1/traces?{filter}&limit=1")).await;
        assert!(
            blocks < 1_500 && blocks < walk + 200,
            "{filter}: {blocks} blocks, and {walk} for a filter that nothing matches"
        );
    }
}

#[tokio::test]
async fn the_inbox_poll_reads_no_dead_rows_while_a_dump_holds_its_snapshot() {
    let server = Server::prepared().await;
    // Its reads would be counted too.
    server.execute("ALTER TABLE inbox SET (autovacuum_enabled = off)").await;
    let _dump = server.open_transaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM turns").await;
    let pass_through = "INSERT INTO inbox (tenant, turn, conversation, sealed)
        SELECT 1, 1, gen_random_uuid(), '' FROM generate_series(1, 50000); DELETE FROM inbox";
    server.execute(pass_through).await;
    let mut backlog = baton_store::Backlog::default();
    let mut blocks_after = async |polls: i64| {
        let store = baton_store::Store::connect(&server.database, 1).await.unwrap();
        store.prepare().await.unwrap();
        for _ in 0..polls {
            store.poll_inbox(&mut backlog, 10).await.unwrap();
        }
        blocks_read(&server).await;
        let inbox = "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read FROM pg_statio_user_tables WHERE relname = 'inbox'";
        server.count(inbox).await
    };
    let before = blocks_after(1).await;
    let extra = blocks_after(READS).await - before;
    assert!((READS..30 * READS).contains(&extra), "{extra} blocks");
}

#[tokio::test]
async fn reading_a_users_memory_scans_no_others() {
    let server = Server::prepared().await;
    server.execute("ALTER TABLE memory SET (autovacuum_enabled = off)").await;
    let store = baton_store::Store::connect(&server.database, 1).await.unwrap().tenant(baton_store::TenantId(1));
    let place =
        |path: &str| baton_store::MemoryPlace { owner: "kim".into(), project: "test".into(), path: path.into() };
    let read = async || {
        for _ in 0..READS {
            store.memory(&[place("name"), place("town")], 1 << 20).await.unwrap();
        }
    };
    read().await;
    server.execute("INSERT INTO memory (tenant, owner, project, path) SELECT 1, n, 'test', 'name' FROM generate_series(1, 5000) n").await;
    read().await;
    blocks_read(&server).await;
    assert_eq!(
        server.count("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'memory'").await,
        0
    );
}

#[tokio::test]
async fn a_turn_does_not_read_a_large_vault_again() {
    let chat = Server::with(&project(COUNTER), None).await.chat().await;
    for turn in 0..12 {
        let addresses = (0..200).map(|n| format!("{}{turn}x{n}@example.org ", "a".repeat(50)));
        chat.say(&addresses.collect::<String>()).await;
    }
    assert!(chat.server.count("SELECT sum(length(sealed)) FROM vault").await > 256 << 10);
    chat.server.execute("UPDATE vault SET sealed = 'unreadable'").await;
    assert_eq!(chat.say("hello").await, "13:hello");
}
