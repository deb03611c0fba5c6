//! Sees one order through, from sending it to fetching its delivery, whatever the network does meanwhile.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::hosts::Hosts;
use super::messages::{Order, delivery_ref, order_ref};
use super::queue::{Heartbeat, PULSE, Receipt, Status};
use crate::executor::{Error, Result};
use crate::model::text::one_line;
use crate::model::{Cancel, CommitId};
use crate::stages;

/// What the followers of all orders know together.
#[derive(Default)]
pub struct Watch {
    pub notes: Vec<String>,
    said: HashSet<String>,
    /// When a host was last seen holding a ticket.
    busy: Option<Instant>,
}

/// How long nothing may happen before the user is told. After the unit's `timeout`, the run pauses.
const WORRY_AFTER: Duration = Duration::from_secs(10);
/// How long a host has to deliver once it is asked to stop. The next run takes what comes later.
const GRACE: Duration = Duration::from_secs(30);

impl Hosts {
    /// After an error the order is still open, unless nothing can come of it.
    pub(super) fn follow(
        &self,
        id: &CommitId,
        order: &Order,
        cancel: &Cancel,
        on_activity: &dyn Fn(&str),
    ) -> Result<Receipt> {
        let queue = self.queue()?;
        let task = &order.request.task;
        let deadline = task.timeout.max(2 * WORRY_AFTER);
        let began = Instant::now();
        let mut in_touch = Instant::now();
        let mut asked_to_stop = None::<Instant>;
        loop {
            if cancel.is_cancelled() && asked_to_stop.is_none() {
                asked_to_stop = queue.cancel(id).then(Instant::now);
            }
            match self.advance(id, order, cancel) {
                Ok(Status::Delivered(receipt)) => return Ok(receipt),
                Ok(Status::Withdrawn) => return self.give_up(&task.unit, id).and(Err(stopped())),
                Ok(Status::Failed(_)) if cancel.is_cancelled() => {
                    return self.give_up(&task.unit, id).and(Err(stopped()));
                }
                Ok(Status::Failed(why)) => {
                    let message = format!(
                        "no host could work on {}: {}",
                        task.unit,
                        one_line(&why, 400)
                    );
                    return self.give_up(&task.unit, id).and(Err(Error::refused(
                        message,
                        "see what `fanout worker` prints",
                    )));
                }
                Ok(Status::Unknown) => {}
                Ok(Status::Held(beat)) => {
                    (in_touch, self.watch.lock().busy) = (Instant::now(), Some(Instant::now()));
                    beat.inspect(|beat| {
                        on_activity(&format!(
                            "on {}: {}",
                            beat.host(),
                            one_line(&beat.doing, 300)
                        ))
                    });
                }
                Ok(Status::Waiting(why)) => {
                    in_touch = Instant::now();
                    on_activity("waits for a host");
                    if let Some(why) = why {
                        self.note(format!(
                            "{} goes to another host: {}",
                            task.unit,
                            one_line(&why, 400)
                        ));
                    }
                    // While any host is at work, a wait only means that all of them are.
                    let idle = self.watch.lock().busy.unwrap_or(began).max(began).elapsed();
                    let message =
                        format!("no worker takes work from the task queue {}", queue.name);
                    let nobody = Error::refused(
                        message,
                        "start `fanout worker` on a host, with the same plan",
                    );
                    if idle > deadline {
                        cancel.cancel();
                        return self
                            .follow(id, order, cancel, on_activity)
                            .map_err(|_| nobody);
                    } else if idle > WORRY_AFTER {
                        self.note(nobody.to_string());
                    }
                }
                Err(_) if cancel.is_cancelled() => return Err(stopped()),
                Err(error) if in_touch.elapsed() > deadline => return Err(error),
                Err(error) => {
                    on_activity("waits for the server or the remote");
                    if let Error::Refused { message, .. } = error {
                        self.note(format!("{}; trying again", one_line(&message, 400)));
                    }
                    std::thread::sleep(in_touch.elapsed().div_f32(4.0).clamp(PULSE, WORRY_AFTER));
                }
            }
            if asked_to_stop.is_some_and(|asked| asked.elapsed() > GRACE) {
                return Err(stopped());
            }
        }
    }

    /// Sends the order if the server does not know it, and fetches the delivery if there is one.
    fn advance(&self, id: &CommitId, order: &Order, cancel: &Cancel) -> Result<Status> {
        let queue = self.queue()?;
        let task = &order.request.task;
        let status = queue.status(id)?;
        match &status {
            Status::Unknown if cancel.is_cancelled() => return Ok(Status::Withdrawn),
            Status::Unknown => {
                self.post.send(id, &order_ref(id))?;
                queue.submit(id, task.unit.to_string(), order.longest())?;
            }
            Status::Delivered(Receipt { delivery, .. }) => {
                let reference = delivery_ref(id, delivery);
                match self.post.receive(delivery, &reference, true) {
                    Ok(()) => {}
                    // Unlike an outage, these two do not pass.
                    Err(error) if error.to_string().contains("fsck error") => {
                        return Ok(Status::Failed(error.to_string()));
                    }
                    Err(error) if self.post.list()?.contains(&reference) => return Err(error),
                    // An earlier run fetched it, swept it away and died.
                    Err(_) if self.post.repo.has_commit(delivery) => {}
                    Err(_) => {
                        return Ok(Status::Failed(
                            "its delivery is not on the remote".to_owned(),
                        ));
                    }
                }
            }
            _ => {}
        }
        Ok(status)
    }

    fn note(&self, text: String) {
        let mut watch = self.watch.lock();
        if watch.said.insert(text.clone()) {
            watch.notes.push(text);
        }
    }
}

impl Order {
    /// Well over what the host's own time limits add up to. It only catches a host that beats and does nothing else.
    fn longest(&self) -> Duration {
        const A_YEAR: Duration = Duration::from_hours(365 * 24);
        let checks = self
            .checks
            .iter()
            .flat_map(|check| check.chain.commands.iter().map(|_| check.timeout));
        let setup = self.settings.setup.iter().map(|_| self.settings.timeout);
        let once = checks
            .chain(setup)
            .fold(self.request.task.timeout, Duration::saturating_add);
        once.min(A_YEAR) * 6 + Duration::from_hours(1)
    }
}

impl Heartbeat {
    pub fn host(&self) -> String {
        one_line(&self.host, 64)
    }
}

fn stopped() -> Error {
    stages::Error::Cancelled.into()
}
