//! `restart`, `idle` and `retries`.

use std::fs::File;

use ionet_testkit::eventually;

use super::{DOCKER, PODMAN, Week, printed};
use crate::harness::{Process, text};
use crate::host::job;

/// Fits y = 3x by gradient descent, in thousandths. On its first machine it hangs after step 20.
const TRAIN: &str = r#"
step=0 weight=0
[ -e /data/model ] && read step weight < /data/model
echo "from step $step"
first=$step
while [ $step -lt 60 ]; do
    x=$((step % 3 + 1)) step=$((step + 1))
    weight=$((weight - (weight * x - 3000 * x) * x / 20))
    echo $step $weight > /data/next && mv /data/next /data/model
    [ $step = 20 ] && [ $first = 0 ] && exec sleep 3600
done
echo "weight $(((weight + 50) / 100))"
"#;

impl Week {
    pub fn restarts_a_job_that_fails(&self) {
        let command = "command: echo try >> /tries; wc -l < /tries; [ $(wc -l < /tries) = 3 ]";
        assert_eq!(self.prints(DOCKER, &format!("restart: on-failure\n{command}")), "1\n2\n3\n");
        let run = self.run_on(PODMAN, &format!("retries: 1\n{command}"));
        let output = self.ionet(&format!("{run} --yes")).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b"1\n2\n"[..]));
    }

    pub fn stops_a_forgotten_box(&self) {
        let run = self.run_on(
            DOCKER,
            "name: forgotten\nidle: 5s\nvolume: /data\ncommand: echo kept > /data/note; exec sleep 3600",
        );
        printed(&mut self.ionet(&format!("{run} --detach --yes")));
        eventually("the rental ends", || self.json("cluster status forgotten")["state"] == "ended");
        let status = self.json("cluster status forgotten");
        assert!(text(&status["job"]["reason"]).contains("idle"), "{status}");
        printed(&mut self.ionet("volume cp forgotten ./forgotten"));
        assert_eq!(self.read("forgotten/note"), "kept\n");
    }

    pub fn trains_on_after_its_host_is_killed(&mut self) {
        let _ = [self.await_offer(PODMAN), self.await_offer(DOCKER)];
        self.write("train.sh", TRAIN);
        let keys = "name: fit\nretries: 1\nvolume: {path: /data, every: 5s}\nworkdir: /work\ninputs: [train.sh]\ncommand: sh train.sh";
        let mut command = self.ionet(&format!("run {} --yes --patience 8s", job(self.laptop.path(), keys)));
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(self.laptop.path().join(name)).unwrap());
        let mut run = Process(command.stdout(stdout).stderr(stderr).spawn().unwrap());
        let mut copies = 0;
        eventually("step 20 is on the laptop", || {
            copies += 1;
            let is_saved = self
                .json("volume list")
                .as_array()
                .unwrap()
                .iter()
                .any(|row| row["name"] == "fit" && row["files"] == 1);
            is_saved
                && self.json(&format!("volume cp fit ./{copies}"))["error"].is_null()
                && self.read(&format!("{copies}/model")).starts_with("20 ")
        });
        self.hosts.iter_mut().find(|host| !host.containers().is_empty()).unwrap().kill();
        eventually("the job ends", || run.0.try_wait().unwrap().is_some());
        assert!(run.0.wait().unwrap().success(), "{}", self.read("stderr"));
        assert_eq!(self.read("stdout"), "from step 0\nfrom step 20\nweight 30\n");
    }
}
