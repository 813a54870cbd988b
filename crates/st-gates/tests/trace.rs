//! What the debug log tells of a gate, and what it keeps back.

use std::fs;

use st_gates::{Context, Exec, Gate};

#[tokio::test]
async fn commands_and_verdicts_are_logged_without_secrets() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(log.reopen().unwrap());
    let _logging = tracing::subscriber::set_default(subscriber.finish());

    let secret = "made-up-value-of-a-token";
    let env = [("DEPLOY_TOKEN", secret), ("GREETING", "good morning")];
    let context = Context::new(".").with_env(env.map(|(name, value)| (name.into(), value.into())));
    let command = format!("echo {secret} $GREETING; exit 3");
    let outcome = Exec::new(&command, &command).check(&context).await;
    assert_eq!(
        outcome.evidence["output"],
        format!("{secret} good morning\n")
    );

    let log = fs::read_to_string(log.path()).unwrap();
    for expected in ["echo [secret] $GREETING; exit 3", "Exited(3)", "fail"] {
        assert!(log.contains(expected), "no {expected:?} in {log}");
    }
    assert!(
        !log.contains(secret) && !log.contains("good morning"),
        "{log}"
    );
}
