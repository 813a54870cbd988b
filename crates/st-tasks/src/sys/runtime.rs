//! Running async work from the blocking API, whether or not the caller is inside a Tokio runtime.

use std::future::Future;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use crate::model::{IoContext, Result};

/// Blocks the calling thread until `work` is done. The future need not be `Send`.
pub(crate) fn run_to_end<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .doing("start waiting")?;
    if Handle::try_current().is_err() {
        return runtime.block_on(work);
    }
    // Tokio lets a thread drive only one runtime. So another thread drives the timers and the I/O of
    // ours, and this one only polls the future.
    let handle = runtime.handle().clone();
    std::thread::scope(|scope| {
        let (_keep_driving, stop) = tokio::sync::oneshot::channel::<()>();
        scope.spawn(move || runtime.block_on(stop));
        let _entered = handle.enter();
        // The caller's task would run out of its budget, and cannot yield to get a new one.
        futures_lite::future::block_on(tokio::task::unconstrained(work))
    })
}

/// Runs a call that may block for long on a thread that nobody has to wait for.
pub(crate) async fn off_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::spawn(move || drop(sender.send(call())));
    match receiver.await {
        Ok(value) => value,
        Err(_) => std::panic::resume_unwind(thread.join().err().unwrap_or_else(|| Box::new(()))),
    }
}

/// Completes after `delay`, or never.
pub(crate) async fn after(delay: Option<Duration>) {
    match delay {
        Some(delay) => tokio::time::sleep(delay).await,
        None => std::future::pending().await,
    }
}

/// Timers stand still while a computer sleeps, so a wait for a time of day looks at the clock this often.
pub(crate) const CLOCK_CHECK: Duration = Duration::from_secs(5 * 60);

#[cfg(test)]
mod tests {
    use super::*;

    async fn timers_and_channels() -> Result<u32> {
        let not_send = std::rc::Rc::new(7);
        // More than a task's budget.
        for _ in 0..300 {
            off_thread(|| ()).await;
        }
        after(Some(Duration::from_millis(1))).await;
        run_to_end(async { Ok(*not_send) })
    }

    #[tokio::test]
    async fn blocking_works_inside_a_runtime() {
        assert_eq!(run_to_end(timers_and_channels()).unwrap(), 7);
    }

    #[test]
    fn blocking_works_outside_a_runtime() {
        assert_eq!(run_to_end(timers_and_channels()).unwrap(), 7);
    }
}
