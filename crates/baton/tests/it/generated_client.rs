//! A Python client that is generated from the API's document. `web/tests` has the one for TypeScript.

use crate::support::process::{finished, run_client, sdk_python};
use crate::support::*;

#[tokio::test]
async fn a_generated_python_client_leaves_nothing_out_and_holds_a_conversation() {
    let (Some(mut generator), Some(mut python)) = (sdk_python(), sdk_python()) else { return };
    let folder = tempfile::tempdir().unwrap();
    generator.args(["-m", "openapi_python_client", "generate", "--meta", "none", "--fail-on-warning"]);
    generator.arg("--path").arg(repository().join("openapi.yaml"));
    generator.arg("--config").arg(repository().join("crates/baton/tests/peers/openapi-python-client.yaml"));
    generator.arg("--output-path").arg(folder.path().join("baton_client"));
    let (status, output, log) = finished(&mut generator, "").await;
    assert_eq!(status, 0, "{output}\n{log}");

    python.env("PYTHONPATH", folder.path());
    let heard = run_client(python, "generated_client.py", &Server::with(&library(), None).await).await;
    assert_eq!(heard["last"], "Your appeal against the fine of $4.00 is filed for member M-5521.");
    assert_eq!(heard["handed"], "Why should the fine be lifted?");
    assert_eq!(heard["receipt"]["member_number"], "M-5521");
    assert_eq!(heard["transcript"], 7);
    assert!(heard["events"].as_array().unwrap().contains(&json!("agent_changed")));
    assert_eq!(heard["problem"], "empty_message");
}
