//! Checking what is submitted, and putting it in the queue.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use ionet_client::sha256;
use ionet_job::{Job, Origin, SentJob};
use ionet_rent::{Error, Options, filter};
use ionet_sql::{Connection, Rows, Table};
use serde_json::Value;

use super::Submission;
use crate::accounts::keys::Caller;
use crate::database::take_numbers;
use crate::ledger::Balance;
use crate::refusal::{Refusal, Result, require_room};
use crate::wire::{Dollars, JobState, NewJob};
use crate::{Cloud, accounts, new_id, now};

pub const MAX_ITEMS: usize = 10_000;
const MAX_QUEUED: i64 = 20_000;
/// Of a job's `env` with its item's, as JSON.
const MAX_ENV_BYTES: usize = 64 << 10;
const MAX_SHARED_ENV_BYTES: usize = 16 << 20;
const JOBS: Table = Table {
    name: "jobs",
    key: &["id"],
    others: &[
        "account",
        "number",
        "batch",
        "item",
        "name",
        "image",
        "hours",
        "sealed_env",
        "email",
        "api_key",
        "lane",
        "fingerprint",
        "state",
        "created_at",
        "queued_at",
    ],
};

type Env = BTreeMap<String, String>;

/// A job that could be run.
pub struct Checked {
    pub job: Job,
    pub options: Options,
    submission: Submission,
    env: Env,
    upload: Option<String>,
    is_only_once: bool,
}

pub struct SweepTerms {
    pub items: Vec<Env>,
    pub width: Option<u32>,
    pub budget: Option<Dollars>,
}

/// Gives a job what its row says, and the cloud's token: credit is in dollars, whatever `pay_in` says.
pub(super) fn adapt(
    cloud: &Cloud,
    job: &mut Job,
    name: Option<String>,
    env: &Env,
) -> std::result::Result<(), Error> {
    (job.name, job.pay_in) = (name.or(job.name.take()), cloud.token.mint.to_string());
    job.set_variables(env).map_err(|error| Error::InvalidJob(error.to_string()))
}

impl Checked {
    pub async fn new(cloud: &Cloud, account: &str, new: NewJob) -> Result<Self> {
        let text = match new.job {
            Value::String(text) => text,
            // JSON may hold this one character bare, and YAML may not.
            Value::Object(_) => new.job.to_string().replace('\u{7f}', "\\u007f"),
            _ => return Err(Refusal::invalid("`job` takes a job file's keys as an object, or its text")),
        };
        let sent = SentJob { text, variables: new.variables, files: new.files };
        let submission = Submission {
            sent,
            skips_ignore_files: new.skip_ignore_files,
            devices: new.devices,
            accepts_older_volume: new.older_volume,
        };
        let (mut job, mut options) = submission.read(accounts::secrets(cloud, account).await?, None)?;
        if new.most_hourly.is_some_and(|most| most.0 <= 0) {
            return Err(Refusal::invalid("`most_hourly` must be over 0"));
        }
        options.most_hourly = new.most_hourly.map(|most| most.0.unsigned_abs());
        let name = new.name.map(|name| accounts::valid_name("the job's name", &name)).transpose()?;
        adapt(cloud, &mut job, name, &new.env)?;
        filter::parse(&job.machine).map_err(|cause| Refusal::invalid_job(format!("machine: {cause}")))?;
        if job.spec.volume.is_some() && job.name.is_none() {
            return Err(Refusal::invalid_job("a `volume` belongs to the job's `name`; give it one"));
        }
        require_public_servers(cloud, &job).await?;
        let upload = new.upload.filter(|_| !job.inputs.is_empty());
        Ok(Self { job, options, submission, env: new.env, upload, is_only_once: new.only_once })
    }

    /// So that no item can fail for its variables later, when nobody is watching.
    pub fn require_fit(&self, terms: &SweepTerms) -> Result<()> {
        if !(1..=MAX_ITEMS).contains(&terms.items.len()) {
            return Err(Refusal::invalid(format!("a sweep takes 1 to {MAX_ITEMS} items")));
        }
        if terms.width == Some(0) || terms.budget.is_some_and(|budget| budget.0 <= 0) {
            return Err(Refusal::invalid(
                "a sweep's `width` and `budget` must be over 0; leave one out for no limit",
            ));
        }
        if serde_json::to_vec(&self.env)?.len() * terms.items.len() > MAX_SHARED_ENV_BYTES {
            return Err(Refusal::too_large(
                "the `env` that every item repeats",
                "16 MiB in all; put it in the job itself",
            ));
        }
        for (number, item) in terms.items.iter().enumerate() {
            let spec = ionet_job::Spec {
                image: self.job.spec.image.clone(),
                env: item.clone(),
                ..Default::default()
            };
            spec.check().map_err(|error| Refusal::invalid(format!("item {number}: {error}")))?;
        }
        self.name_of(Some(terms.items.len())).iter().try_for_each(|name| {
            accounts::valid_name("the sweep's name, with an item's number", name).map(drop)
        })
    }

    fn name_of(&self, item: Option<usize>) -> Option<String> {
        self.job.name.as_ref().map(|name| item.map_or(name.clone(), |item| format!("{name}-{item}")))
    }

    /// Gives the ids of the batch and of its first job. It needs the account's lock.
    pub async fn enqueue(
        self,
        cloud: &Cloud,
        db: &mut Connection,
        caller: &Caller,
        sweep: Option<SweepTerms>,
    ) -> Result<(String, String)> {
        let (account, is_sweep) = (&*caller.account, sweep.is_some());
        let SweepTerms { items, width, budget } =
            sweep.unwrap_or(SweepTerms { items: vec![Env::new()], width: None, budget: None });
        self.require_admitted(db, account, items.len()).await?;
        let identity =
            serde_json::to_string(&(account, &self.submission.sent.text, &self.job.name, &self.env, &items))?;
        let fingerprint = hex::encode(&cloud.vault.derive("jobs", &identity)[..16]);
        let same: Option<(String,)> = row!(
            db,
            "SELECT id FROM jobs WHERE fingerprint = $1 AND ended_at IS NULL LIMIT 1",
            &fingerprint
        )?;
        if let Some((same,)) = same.filter(|_| self.is_only_once) {
            return Err(Refusal::conflict(
                "AlreadyRunning",
                format!("this job has been submitted as {same}, and has not ended"),
            ));
        }
        let batch = new_id(if is_sweep { "sweep" } else { "batch" });
        execute!(
            db,
            "INSERT INTO batches (id, account, sealed, upload, width, budget, most_hourly, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            &batch,
            account,
            cloud.vault.seal_json(account, &self.submission)?,
            &self.upload,
            width.map(i64::from),
            budget.map(|budget| budget.0),
            self.options.most_hourly.map(i64::try_from).transpose()?,
            now(),
        )?;
        let (lane, first) = (
            if is_sweep { batch.clone() } else { self.lane(caller) },
            take_numbers(db, account, items.len() as i64).await?,
        );
        let ids = Vec::from_iter(items.iter().map(|_| new_id("job")));
        let mut rows = Rows::default();
        for (place, (id, item)) in ids.iter().zip(items).enumerate() {
            let env =
                cloud.vault.seal_json(account, &self.env.clone().into_iter().chain(item).collect::<Env>())?;
            if env.len() > MAX_ENV_BYTES {
                return Err(Refusal::too_large(
                    "a job's `env`, with its item,",
                    "64 KiB; put the rest in the job itself",
                ));
            }
            let (item, name) = (is_sweep.then_some(place as i64), self.name_of(is_sweep.then_some(place)));
            let (image, queued) = (&*self.job.spec.image, JobState::Queued.name());
            rows.push(&[
                &&**id,
                &account,
                &(first + place as i64),
                &&*batch,
                &item,
                &name.as_deref(),
                &image,
                &self.job.hours,
                &env,
                &&*caller.email,
                &&*caller.key,
                &&*lane,
                &&*fingerprint,
                &queued,
                &now(),
                &now(),
            ]);
        }
        db.insert(JOBS, &rows).await?;
        Ok((batch, ids[0].clone()))
    }

    async fn require_admitted(&self, db: &mut Connection, account: &str, count: usize) -> Result<()> {
        require_credit(db, account).await?;
        let queued =
            number!(db, "SELECT COUNT(*) FROM jobs WHERE account = $1 AND state = 'queued'", account)?;
        require_room(queued + count as i64, MAX_QUEUED, "queued jobs")?;
        if self.job.inputs.is_empty() {
            return Ok(());
        }
        let upload =
            self.upload.as_ref().ok_or_else(|| Refusal::invalid_job("its `inputs` need an `upload`"))?;
        match execute!(
            db,
            "UPDATE uploads SET used_at = $3 WHERE id = $1 AND account = $2",
            upload,
            account,
            now()
        )? {
            0 => Err(Refusal::missing("such upload; one that no job uses is kept for a day")),
            _ => Ok(()),
        }
    }

    /// It covers all that decides whether a job can start now.
    fn lane(&self, caller: &Caller) -> String {
        let Job { machine, size, hours, commit, budget, max_price, spec, .. } = &self.job;
        let wants = (
            &caller.key,
            machine,
            size,
            hours,
            commit,
            budget,
            max_price,
            spec.disk_bytes,
            spec.cluster.is_some(),
            &self.options.devices,
            self.options.most_hourly,
        );
        hex::encode(&sha256(format!("{wants:?}").as_bytes())[..16])
    }
}

/// Nothing is stored or queued for an account that has no money.
pub async fn require_credit(db: &mut Connection, account: &str) -> Result<()> {
    let Balance { credit, held, .. } = Balance::read(db, account).await?;
    if credit < 0 || credit + held <= 0 {
        return Err(Refusal::new(
            StatusCode::PAYMENT_REQUIRED,
            "OutOfCredit",
            format!("the account has ${} of credit; add some first", Dollars(credit)),
        ));
    }
    Ok(())
}

/// Each request is checked again as it is made. This only says so while someone is listening.
async fn require_public_servers(cloud: &Cloud, job: &Job) -> Result<()> {
    let of_inputs = job
        .remote_inputs
        .iter()
        .filter_map(|input| if let Origin::Bucket(store) = &input.origin { Some(store) } else { None });
    let endpoints = std::collections::BTreeSet::from_iter(
        job.spec.store.iter().chain(of_inputs).map(|store| &store.endpoint),
    );
    for endpoint in endpoints {
        cloud
            .egress
            .check_with_lookup(&endpoint.parse()?)
            .await
            .map_err(|cause| Refusal::invalid_job(format!("the cloud cannot use the store: {cause}")))?;
    }
    Ok(())
}
