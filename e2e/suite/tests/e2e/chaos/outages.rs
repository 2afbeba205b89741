//! Taking the API server and Manager away.

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use super::run::Run;
use crate::harness::eventually;

pub async fn keep_stopping_the_api_server(run: &Run<'_>, mut rng: Rng) -> Result<()> {
    while run.rest(&mut rng, 90..270).await {
        run.await_an_order().await;
        run.journal.fault("kill the API server", "SIGKILL", &run.under_way());
        run.test.stop_api_server().await?;
        run.api_is_down.set(true);
        run.rest(&mut rng, 3..30).await;
        run.test.start_api_server().await?;
        run.api_is_down.set(false);
        run.journal.note("       The API server is back.");
    }
    Ok(())
}

/// Killing the stand-in would lose its store, which the real Manager keeps in a database.
pub async fn keep_stopping_manager(run: &Run<'_>, mut rng: Rng) -> Result<()> {
    let outages = [
        ("Manager fails every call", json!({"status": 503})),
        ("Manager hangs, and then carries out what it was sent", json!({"hold": "write"})),
        ("Manager acts, and gives no reply", json!({"hold": "reply"})),
    ];
    let manager = run.test.manager("");
    while run.rest(&mut rng, 40..140).await {
        let (kind, rule) = &outages[rng.usize(..outages.len())];
        let rule = eventually("Manager's outage begins", async || manager.add_rule(rule).await).await?;
        run.journal.fault(kind, "for all clusters", &run.under_way());
        run.rest(&mut rng, 10..60).await;
        eventually("Manager's outage ends", async || manager.end_rule(&rule).await).await?;
        run.journal.note("       Manager is back.");
    }
    Ok(())
}
