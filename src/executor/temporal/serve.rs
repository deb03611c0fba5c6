//! A host's life: take tickets, beat while it works on them, and wind down when asked.

use std::sync::Arc;

use parking_lot::Mutex;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::attempt::{Attempt, Fault};
use super::messages::Transport;
use super::queue::{HEARTBEAT, Heartbeat, PULSE, Queue, Receipt, Ticket, block_on, trouble};
use crate::executor::{self, Error, HostConfig};
use crate::model::Cancel;
use crate::model::text::{count, one_line};

#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    name: String,
    config: HostConfig,
    post: Transport,
    stop: Cancel,
    /// Why this host must take no more tickets. It would fail each at once, and so use up their tries.
    unfit: Mutex<Option<Error>>,
}

/// Works until `stop`. Attempts under way are then cut short, and delivered for another host to go on from.
pub fn serve(config: HostConfig, stop: &Cancel) -> executor::Result<()> {
    let queue = Queue::connect(&config.engine, &config.settings.name)?;
    let post = Transport::new(
        config.context.repo.clone(),
        &config.engine.remote,
        &config.settings.name,
    );
    post.list()?;
    let name = config
        .name
        .clone()
        .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned());
    let host = Arc::new(Shared {
        name,
        config,
        post,
        stop: stop.clone(),
        unfit: Mutex::default(),
    });
    let (name, HostConfig { jobs, say, .. }) = (&host.name, &host.config);

    let slots = || FixedSizeSlotSupplier::new(*jobs);
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots())
        .workflow_task_slot_supplier(slots())
        .local_activity_task_slot_supplier(slots())
        .nexus_task_slot_supplier(slots());
    let options = WorkerOptions::new(&queue.name)
        .register_activities(Server(host.clone()))
        .client_identity_override(name.clone())
        .tuner(tuner.build())
        .max_cached_workflows(0)
        // The answer to a heartbeat is how a host learns that it is to stop.
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .build();
    let served = block_on(async {
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let mut worker = Worker::new(&runtime, queue.client.clone(), options)?;
        say(&format!(
            "{name} takes {} at a time from {} at {}",
            count(*jobs, "attempt"),
            queue.name,
            queue.address
        ));
        let shut_down = worker.shutdown_handle();
        let watch = async {
            while !stop.is_cancelled() && host.unfit.lock().is_none() {
                tokio::time::sleep(PULSE / 10).await;
            }
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ran = worker.run() => Ok::<_, Box<dyn std::error::Error>>(ran?),
            never = watch => never,
        }
    })?;
    served.map_err(|error| trouble(&queue.address, error))?;
    host.unfit.lock().take().map_or(Ok(()), Err)
}

#[activities]
impl Server {
    #[activity(name = "fanout-attempt")]
    pub async fn attempt(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
    ) -> Result<Receipt, ActivityError> {
        let host = &self.0;
        let cancel = Cancel::default();
        let before: Heartbeat = context
            .heartbeat_details()
            .deserialize()
            .ok()
            .flatten()
            .unwrap_or_default();
        let beat = Heartbeat {
            host: host.name.clone(),
            doing: "fetches its order".to_owned(),
            ..before
        };
        let beat = Arc::new(Mutex::new(beat));
        let mut work = tokio::task::spawn_blocking({
            let host = host.clone();
            let beat = beat.clone();
            let cancel = cancel.clone();
            move || {
                Attempt {
                    config: &host.config,
                    post: &host.post,
                    beat: &beat,
                    cancel,
                }
                .run(&ticket)
            }
        });
        let mut pulse = tokio::time::interval(PULSE / 4);
        let ended = loop {
            tokio::select! {
                ended = &mut work => break ended?,
                _ = pulse.tick() => {
                    if context.is_cancelled() || host.stop.is_cancelled() {
                        cancel.cancel();
                    }
                    let now = beat.lock().clone();
                    // Returning here would leave the agent running. If beats fail, the ticket is cancelled.
                    let _ = context.record_heartbeat(now).await;
                }
            }
        };
        let fault = match ended {
            Ok(delivery) => {
                return Ok(Receipt {
                    delivery,
                    last: beat.lock().clone(),
                });
            }
            Err(fault) => fault,
        };
        let (Fault::Passing(error) | Fault::Unfit(error)) = &fault;
        let message = one_line(
            &host
                .config
                .context
                .sandbox
                .mask(&format!("on {}: {error}", host.name)),
            1000,
        );
        match fault {
            Fault::Passing(_) => (host.config.say)(&message),
            Fault::Unfit(error) => *host.unfit.lock() = Some(error),
        }
        Err(std::io::Error::other(message).into())
    }
}
