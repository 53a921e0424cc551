//! Sharing work between a processor's threads.

use std::sync::Mutex;
use std::thread;

/// Runs `work` on every task, with a thread for each of `states`, of which the caller's is the first.
///
/// Threads take tasks as they come free, so one that loses its core holds up at most one task.
pub fn share<State: Send, Task>(
    states: &mut [State],
    tasks: impl Iterator<Item = Task> + Send,
    work: impl Fn(&mut State, Task) + Sync,
) {
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().expect("no task runs under the lock").next();
    let drain = |state: &mut State| std::iter::from_fn(next).for_each(|task| work(state, task));
    let (own, others) = states.split_first_mut().expect("there is at least one thread");
    thread::scope(|scope| {
        for state in others {
            // If the host refuses a thread, the rest do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, || drain(state));
        }
        drain(own);
    });
}
