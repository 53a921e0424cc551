//! From a job to a running container: plan, agree, book, deliver, and move on if a machine fails.

mod attempts;
mod plan;
mod retry;
mod seal;
mod start;
mod store_keys;

use std::path::PathBuf;
use std::time::Duration;

use attempts::Attempt;
use futures_util::future::OptionFuture;
use ionet_client::{Pubkey, Request, Signature, Signer, sha256};
use ionet_job::topology::MAX_NODES;
use ionet_job::{Job, Size, Spec, StoreKeys};
pub use plan::Plan;
use seal::SealedJob;

use crate::archive::Archive;
use crate::book::PendingBooking;
use crate::downloads::Downloads;
use crate::inputs::{IgnoreFiles, InputSummary, Modified, Selection};
use crate::progress::live_among;
use crate::search::{self, Budget, Search, Shape};
use crate::{Claim, Error, Event, RentalRecord, Renter, Result, RunningJob, Volume};

const BOOKING_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Options {
    /// The devices to rent, the head first. With none, the cheapest that match the job's `machine` are.
    pub devices: Vec<Pubkey>,
    /// A key that may reach, heal and stop the job, and never withdraw.
    pub delegate: Option<Pubkey>,
    /// How far the token's price may move against the renter before the booking is refused.
    pub slippage_bps: u16,
    /// Whether to book although the same job is running, or being booked.
    pub again: bool,
    /// Whether to wait for a machine when none can be had.
    pub waits: bool,
    /// Whether a volume may go on from an earlier save, if its last job's last one cannot be had.
    pub accepts_older_volume: bool,
    /// These are not booked.
    pub avoided_devices: Vec<Pubkey>,
    /// This renter is about to book these for other jobs, so they are passed over for a moment.
    pub being_booked: Vec<Pubkey>,
    /// The most that an hour of the machines may cost, in millionths of a dollar, if a price has been agreed.
    pub most_hourly: Option<u64>,
    /// How long an earlier try of the job has left to run, which its `hours` round up.
    pub seconds_left: Option<u32>,
    /// Fund no more hours than these at first, unless the job commits. [`crate::Rental::plan_instalment`] adds the rest.
    pub first_hours: Option<u32>,
    /// Paths of inputs are reported from here.
    pub folder: PathBuf,
    pub ignore_files: IgnoreFiles,
    /// These hold earlier outputs, which are not sent as inputs.
    pub output_folders: Vec<PathBuf>,
    /// These hold secrets, and are not sent either.
    pub private_paths: Vec<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            devices: Vec::new(),
            delegate: None,
            slippage_bps: 100,
            again: false,
            waits: false,
            accepts_older_volume: false,
            avoided_devices: Vec::new(),
            being_booked: Vec::new(),
            most_hourly: None,
            seconds_left: None,
            first_hours: None,
            folder: PathBuf::new(),
            ignore_files: IgnoreFiles::All,
            output_folders: vec!["outputs".into()],
            private_paths: Vec::new(),
        }
    }
}

/// What [`Launch::start`] will do, for the renter to agree to.
pub enum Proposal {
    Book(Box<Plan>),
    /// No machine can be had now. It will book the cheapest that becomes free, within the job's own limits.
    Queue,
    /// It takes up an interrupted launch, whose price has been agreed.
    Resume,
}

/// A job that is ready to be booked. Nothing has been paid for it, unless it is resumed.
pub struct Launch {
    pub proposal: Proposal,
    pub inputs: InputSummary,
    renter: Renter,
    job: Job,
    waits: bool,
    fingerprint: String,
    archive: Archive,
    downloads: Downloads,
    volume: Option<Volume>,
    accepts_older_volume: bool,
    input_times: Vec<Modified>,
    search: Search,
    pending: PendingBooking,
    /// It keeps out the same job at another price or time, which could otherwise queue beside this one.
    _only_copy: Option<Claim>,
    _volume_claim: Option<Claim>,
    first_attempt: Option<Attempt>,
}

pub struct Started {
    pub job: RunningJob,
    /// The head comes first.
    pub devices: Vec<Pubkey>,
    pub record: RentalRecord,
    pub signatures: Vec<Signature>,
    /// The price that was agreed for other machines, as in [`Options`].
    pub most_hourly: Option<u64>,
}

impl Renter {
    /// Chooses and prices the machines, and changes nothing.
    pub async fn plan(&self, job: &Job, options: &Options) -> Result<(Plan, InputSummary)> {
        let inputs = Selection::of_job(&job.inputs, &*self.store, options).await?.summary(&options.folder);
        let needed_bytes =
            needed_bytes(&Downloads::list(job, &self.egress).await?, &Volume::of_job(job, self)?).await?;
        Ok((Plan::make(self, job, &mut self.search_for(job, options, needed_bytes).await?).await?, inputs))
    }

    /// As [`Self::plan`], from the job's keys alone: it reads no input, and asks no store.
    pub async fn plan_machines(&self, job: &Job, options: &Options) -> Result<Plan> {
        Plan::make(self, job, &mut self.search_for(job, options, 0).await?).await
    }

    /// Does all that can fail before a payment. The same job and options take up a launch that was interrupted.
    pub async fn prepare(&self, job: &Job, options: Options) -> Result<Launch> {
        let selection = Selection::of_job(&job.inputs, &*self.store, &options).await?;
        let (downloads, volume) = (Downloads::list(job, &self.egress).await?, Volume::of_job(job, self)?);
        let mut search = self.search_for(job, &options, needed_bytes(&downloads, &volume).await?).await?;
        let fingerprint = fingerprint(job, &self.key.pubkey())?;
        let request = borsh::to_vec(&(&search.request, &fingerprint, job.spec.to_json()))?;
        let pending = PendingBooking::claim(self, &request, options.again).await?;
        let only_copy = match options.again {
            true => None,
            false => Some(self.store.claim(&fingerprint).await?.ok_or(Error::AlreadyBooking)?),
        };
        let inputs = selection.summary(&options.folder);
        let volume_claim =
            OptionFuture::from(volume.as_ref().map(Volume::claim_for_a_launch)).await.transpose()?;

        let (first_attempt, archive, input_times) = match self.resume(&pending, &selection).await? {
            Some((attempt, archive)) => {
                search.most_hourly = attempt.sealed.most_hourly;
                let input_times = attempt.sealed.input_times.clone();
                (Some(attempt), archive, input_times)
            }
            None => {
                if !options.again {
                    self.require_not_running(&fingerprint).await?;
                }
                self.require_state_unused(job).await?;
                if let Some(volume) = &volume {
                    volume.require_not_left_here().await?;
                    volume.reclaim(self, options.accepts_older_volume).await?;
                }
                let input_times = selection.times();
                (None, Archive::new(selection, self.store.scratch_folder()).await?, input_times)
            }
        };
        let mut launch = Launch {
            proposal: Proposal::Resume,
            inputs,
            renter: self.clone(),
            job: job.clone(),
            waits: options.waits,
            fingerprint,
            archive,
            downloads,
            volume,
            accepts_older_volume: options.accepts_older_volume,
            input_times,
            search,
            pending,
            _only_copy: only_copy,
            _volume_claim: volume_claim,
            first_attempt,
        };
        if launch.first_attempt.is_none() {
            launch.proposal = launch.propose().await?;
        }
        Ok(launch)
    }

    async fn search_for(&self, job: &Job, options: &Options, needed_bytes: u64) -> Result<Search> {
        let mut query = search::query_for(&job.machine, &job.spec)?;
        // Under a gigabyte, a host that claims no disk will do.
        let needed_gb = u32::try_from(needed_bytes / bytesize::GB).unwrap_or(u32::MAX);
        query.min_disk_gb = query.min_disk_gb.max((needed_gb > 0).then(|| needed_gb.saturating_add(1)));
        check_count(job.size, &options.devices)?;
        let token = self.client.find_token(&job.pay_in).await?;
        let request = Request {
            renter: self.key.pubkey(),
            payer: self.key.pubkey(),
            delegate: options.delegate,
            mint: token.mint,
            devices: options.devices.clone(),
            hours: options
                .first_hours
                .filter(|_| !job.commit)
                .map_or(job.hours, |hours| hours.min(job.hours)),
            committed_hours: if job.commit { job.hours } else { 0 },
            max_price: job.max_price,
            slippage_bps: options.slippage_bps,
            // It is known once the spec has its salt.
            spec_hash: [0; 32],
        };
        let shape = if job.spec.cluster.is_some() { Shape::Cluster(job.size) } else { Shape::Alone };
        let budget = job.budget.map(|dollars| Budget { dollars, hours: job.hours, fees: token.terms.fees });
        let mut search = Search::new(self, query, shape, request).within(budget);
        search.most_hourly = options.most_hourly;
        search.hours = job.hours;
        options
            .avoided_devices
            .iter()
            .for_each(|&device| search.leave_alone(device, attempts::FAILED_HOST_REST));
        options.being_booked.iter().for_each(|&device| search.leave_alone(device, BOOKING_TIME));
        Ok(search)
    }

    async fn require_state_unused(&self, job: &Job) -> Result<()> {
        let Some(name) = job.name.clone().filter(|_| job.spec.has_state()) else { return Ok(()) };
        let mut earlier = self.store.rentals().await?;
        earlier.retain(|(_, record)| record.name.as_ref() == Some(&name));
        let earlier = Vec::from_iter(earlier.into_iter().map(|(cluster, _)| cluster));
        live_among(&self.client, &earlier)
            .await?
            .first()
            .map_or(Ok(()), |&cluster| Err(Error::VolumeInUse { name, cluster }))
    }

    async fn require_not_running(&self, fingerprint: &str) -> Result<()> {
        let mut earlier = self.store.rentals().await?;
        earlier.retain(|(_, record)| record.fingerprint.as_deref() == Some(fingerprint));
        let earlier: Vec<Pubkey> = earlier.into_iter().map(|(cluster, _)| cluster).collect();
        match live_among(&self.client, &earlier).await?.first() {
            Some(&cluster) => Err(Error::AlreadyRunning { cluster }),
            None => Ok(()),
        }
    }

    /// The booking that an interrupted launch began, if there is one and it can go on.
    async fn resume(
        &self,
        pending: &PendingBooking,
        selection: &Selection,
    ) -> Result<Option<(Attempt, Archive)>> {
        let Some((booking, sealed)) = pending.unfinished::<SealedJob>().await? else { return Ok(None) };
        let rental = self.rental(booking.cluster);
        let scratch = self.store.scratch_folder();
        let Some(topology) = sealed.spec()?.cluster else {
            return Ok(Some((Attempt { booking, sealed }, Archive::new(selection.clone(), scratch).await?)));
        };
        // A cluster's spec fixes its archive byte for byte, until the nodes have it and the meter starts.
        let archive = Archive::new(selection.clone().dated(&sealed.input_times), scratch).await?;
        let has_started = rental.live_cluster().await?.is_some_and(|one| one.started_at().is_some());
        if has_started || archive.sha256().await? == topology.inputs_sha256 {
            return Ok(Some((Attempt { booking, sealed }, archive)));
        }
        rental.call_off().await?;
        pending.clear().await?;
        self.emit(Event::CalledOff { cluster: booking.cluster, reason: "the inputs have changed".into() });
        Ok(None)
    }
}

impl Launch {
    async fn propose(&mut self) -> Result<Proposal> {
        match self.plan_attempt().await {
            Ok((plan, attempt)) => {
                self.first_attempt = Some(attempt);
                Ok(Proposal::Book(Box::new(plan)))
            }
            Err(error) if self.waits && (error.is_shortage() || error.is_outage()) => {
                // A store that gives no keys would otherwise show only when the wait is over.
                store_keys::limit(&self.job, &Pubkey::default(), &self.renter.egress).await?;
                Ok(Proposal::Queue)
            }
            Err(error) => Err(error),
        }
    }
}

/// What is known to be on the job's disk before it starts.
async fn needed_bytes(downloads: &Downloads, volume: &Option<Volume>) -> Result<u64> {
    let head = OptionFuture::from(volume.as_ref().map(Volume::head)).await.transpose()?.flatten();
    Ok(downloads.bytes().max(head.and_then(|head| head.saved).map_or(0, |saved| saved.bytes)))
}

fn check_count(size: Size, devices: &[Pubkey]) -> Result<()> {
    let fault = match size {
        _ if devices.len() > usize::from(MAX_NODES) => format!("a cluster may have {MAX_NODES} nodes"),
        Size::Nodes(nodes) if ![0, nodes.into()].contains(&devices.len()) => {
            format!("the job has {nodes} nodes, and {} devices are named", devices.len())
        }
        _ => return Ok(()),
    };
    Err(Error::InvalidInput(fault))
}

/// It covers what the job does. A secret that has been renewed, or a new price or time, makes no other job.
fn fingerprint(job: &Job, renter: &Pubkey) -> Result<String> {
    let spec = Spec {
        secrets: job.spec.secrets.keys().map(|name| (name.clone(), String::new())).collect(),
        registry: None,
        store: job.spec.store.clone().map(|store| store.with_keys(StoreKeys::default())),
        ..job.spec.clone()
    };
    let shape = format!("{:?}", (&job.name, &job.machine, job.size, &job.inputs, &job.public_ports));
    let urls = job.remote_inputs.iter().map(|input| format!(" {} {}", input.shown, input.to));
    let shape = shape + &urls.collect::<String>();
    Ok(hex::encode(sha256(&borsh::to_vec(&(renter, shape, spec.to_json()))?)))
}
