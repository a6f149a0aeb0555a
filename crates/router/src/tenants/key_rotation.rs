//! The master key: checked at start, and changed while replicas run.

use std::time::Duration;

use baton_privacy::MasterKey;
use baton_store::{KeyedTable, Store};

use crate::{Error, Result};

/// Fails unless `keys` can open everything that is stored. A new database takes the first of them.
pub async fn check_master_key(store: &Store, keys: &MasterKey) -> Result<()> {
    let held = keys.fingerprints();
    let needed = store.master_keys(&held[0]).await?;
    if let Some(missing) = needed.iter().find(|fingerprint| !held.contains(fingerprint)) {
        let missing = hex::encode(missing);
        return Err(Error::Internal(format!(
            "it lacks the key that this database's data is sealed with (fingerprint {missing})"
        )));
    }
    keys.activate(&needed[0]);
    Ok(())
}

/// Moves every data key to the first of `keys`, and gives how many were moved. It can be run again if interrupted.
pub async fn rotate_master_key(store: &Store, keys: &MasterKey) -> Result<usize> {
    /// Every replica that is not stalled has heard of the new key by then.
    const HEARD: Duration = Duration::from_secs(3);
    check_master_key(store, keys).await?;
    let new = keys.fingerprints().remove(0);
    let lacking = store.activate_master_key(&new).await?;
    if lacking > 0 {
        return Err(Error::Internal(format!(
            "{lacking} of the running replicas do not have the new key; give it to all of them first"
        )));
    }
    keys.activate(&new);
    tokio::time::sleep(HEARD).await;
    let moved = std::sync::atomic::AtomicUsize::new(0);
    let rewrap = |place: &[u8], wrapped: &[u8]| {
        moved.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Ok::<_, Error>(keys.wrap(place, &keys.unwrap(place, wrapped)?))
    };
    // The pass after the old keys are dropped catches a write that was under way at that moment.
    let mut is_dropped = false;
    loop {
        for keyed_table in KeyedTable::ALL {
            while store.rewrap(keyed_table, &new, rewrap).await? > 0 {}
        }
        let was_dropped = std::mem::replace(&mut is_dropped, store.drop_other_master_keys(&new).await?);
        if was_dropped && is_dropped {
            return Ok(moved.into_inner());
        }
    }
}
