//! What travels through Temporal: one standalone activity for each order.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_client::errors::{
    ActivityInteractionError, ActivityResultError, StartActivityError,
};
use temporalio_client::{
    ActivityDescribeOptions, ActivityHandle, ActivityIdConflictPolicy, ActivityIdReusePolicy,
    ActivityStartOptions, Client, ClientOptions, Connection, ConnectionOptions,
    PendingActivityState, RetryPolicy,
};
use temporalio_common::ActivityDefinition;
use temporalio_common::envconfig::load_client_config_profile;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use super::serve::Server;
use crate::executor::{Error, Result};
use crate::model::text::one_line;
use crate::model::{CommitId, PlanName};
use crate::plan::Engine;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub version: String,
    pub order: CommitId,
}

/// A heartbeat. The next host to take the ticket is given the last one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub host: String,
    pub doing: String,
    /// How often an agent has been started for this ticket, on any host.
    pub runs: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub delivery: CommitId,
    pub last: Heartbeat,
}

pub enum Status {
    /// The server has not heard of the ticket, or has forgotten it.
    Unknown,
    /// With the reason why the last host did not deliver.
    Waiting(Option<String>),
    Held(Option<Heartbeat>),
    Delivered(Receipt),
    Withdrawn,
    /// No host will take it again.
    Failed(String),
}

pub struct Queue {
    pub client: Client,
    pub name: String,
    pub address: String,
}

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How often a host reports on each ticket. Temporal Cloud bills for every heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// How often the coordinator looks.
pub const PULSE: Duration = Duration::from_secs(1);
/// A host that has been silent for this long loses its tickets.
const SILENCE: Duration = Duration::from_secs(30);
/// How often a ticket is handed out. Without a limit, one that no host can serve would go round for ever.
const MOST_HOSTS: u32 = 8;
const SLOWEST_ANSWER: Duration = Duration::from_secs(15);

impl Queue {
    /// The plan's `server` and `namespace` come before those of Temporal's variables and profile.
    pub fn connect(engine: &Engine, plan: &PlanName) -> Result<Self> {
        let bad_settings = |error| {
            Error::refused(
                format!("cannot use Temporal's settings: {error}"),
                "check `engine.server` and the TEMPORAL_* variables",
            )
        };
        let mut profile =
            load_client_config_profile(Default::default(), None).map_err(bad_settings)?;
        profile.address = engine.server.clone().or(profile.address);
        let namespace = engine.namespace.clone().or(profile.namespace.clone());
        let options = ConnectionOptions::try_from(profile).map_err(bad_settings)?;
        let address = format!(
            "{}:{}",
            options.target.host_str().unwrap_or_default(),
            options.target.port_or_known_default().unwrap_or_default()
        );
        let connection = call(&address, Connection::connect(options))?
            .map_err(|error| trouble(&address, error))?;
        let options = ClientOptions::new(namespace.unwrap_or_else(|| "default".to_owned())).build();
        let client = Client::new(connection, options).map_err(|error| trouble(&address, error))?;
        // A host serves one plan, so each plan has a queue of its own.
        let queue = Self {
            client,
            name: format!("{}/{plan}", engine.task_queue),
            address,
        };
        // Fails for a wrong namespace or key, and on a server without standalone activities.
        let probe = call(
            &queue.address,
            queue
                .client
                .count_activities("ActivityId = 'none'", Default::default()),
        )?;
        probe.map_err(|error| {
            let hint = "check `engine.namespace` and the TEMPORAL_* variables. A self-hosted server also needs \
                        `activity.enableStandalone` set to true in its dynamic configuration";
            Error::refused(cannot_use(&queue.address, error), hint)
        })?;
        Ok(queue)
    }

    /// Does nothing if the server knows the order already, be it finished. `longest` is for one host.
    pub fn submit(&self, order: &CommitId, summary: String, longest: Duration) -> Result<()> {
        let retries = RetryPolicy::builder()
            .maximum_attempts(MOST_HOSTS)
            .maximum_interval(SILENCE)
            .build();
        let options =
            ActivityStartOptions::with_start_to_close_timeout(&self.name, order.as_str(), longest)
                .heartbeat_timeout(SILENCE)
                .retry_policy(retries)
                .id_reuse_policy(ActivityIdReusePolicy::RejectDuplicate)
                .id_conflict_policy(ActivityIdConflictPolicy::UseExisting)
                .summary(one_line(&summary, 80))
                .build();
        let ticket = Ticket {
            version: VERSION.to_owned(),
            order: order.clone(),
        };
        match call(
            &self.address,
            self.client.start_activity(Server::attempt, ticket, options),
        )? {
            Ok(_) | Err(StartActivityError::AlreadyStarted { .. }) => Ok(()),
            Err(error) => Err(trouble(&self.address, error)),
        }
    }

    /// Answers as soon as the ticket is closed, and else after a [`PULSE`].
    pub fn status(&self, order: &CommitId) -> Result<Status> {
        let handle = self.handle(order);
        if let Ok(result) = block_on(async { timeout(PULSE, handle.result()).await })? {
            return Ok(match result {
                Ok(receipt) => Status::Delivered(receipt),
                Err(ActivityResultError::NotFound(_)) => Status::Unknown,
                Err(ActivityResultError::Cancelled { .. } | ActivityResultError::Terminated) => {
                    Status::Withdrawn
                }
                Err(ActivityResultError::Rpc(error)) => {
                    return Err(trouble(&self.address, error.message()));
                }
                Err(ActivityResultError::ActivityFailed(error)) => {
                    Status::Failed(error.failure().message.clone())
                }
                Err(error) => Status::Failed(error.to_string()),
            });
        }
        let wanted = ActivityDescribeOptions::builder()
            .include_heartbeat_details(true)
            .include_last_failure(true);
        let found = match call(&self.address, handle.describe(wanted.build()))? {
            Err(ActivityInteractionError::NotFound(_)) => return Ok(Status::Unknown),
            found => found.map_err(|error| trouble(&self.address, error))?,
        };
        Ok(match found.run_state() {
            PendingActivityState::Scheduled => Status::Waiting(
                found
                    .raw_info()
                    .last_failure
                    .as_ref()
                    .map(|failure| failure.message.clone()),
            ),
            _ => Status::Held(block_on(found.heartbeat_details())?.ok().flatten()),
        })
    }

    /// Asks the host to stop and deliver what it has. A ticket that no host holds is withdrawn.
    pub fn cancel(&self, order: &CommitId) -> bool {
        matches!(
            call(&self.address, self.handle(order).cancel(Default::default())),
            Ok(Ok(()))
        )
    }

    fn handle(
        &self,
        order: &CommitId,
    ) -> ActivityHandle<Client, impl ActivityDefinition<Input = Ticket, Output = Receipt> + use<>>
    {
        self.client
            .get_activity_handle(Server::attempt, order.as_str(), None::<String>)
    }
}

/// Lets the blocking code around it use the SDK.
pub fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(2)
            .max_blocking_threads(4096)
            .enable_all()
            .build()
    });
    let cannot = |error| {
        Error::refused(
            format!("cannot start threads: {error}"),
            "check `ulimit -u`",
        )
    };
    Ok(RUNTIME.as_ref().map_err(cannot)?.block_on(future))
}

fn call<T>(address: &str, request: impl Future<Output = T>) -> Result<T> {
    block_on(async { timeout(SLOWEST_ANSWER, request).await })?
        .map_err(|_| trouble(address, "it does not answer"))
}

pub fn trouble(address: &str, error: impl Display) -> Error {
    Error::refused(
        cannot_use(address, error),
        "check that it is up, and check `engine.server`, `engine.namespace` and the TEMPORAL_* variables",
    )
}

fn cannot_use(address: &str, error: impl Display) -> String {
    let error = one_line(&error.to_string(), 300);
    format!("cannot use the Temporal server at {address}: {error}")
}
