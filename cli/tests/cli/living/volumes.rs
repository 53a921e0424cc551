//! Volumes on the laptop and in a store.

use std::fs;

use ionet_testkit::s3::ScratchS3;

use super::{DOCKER, PODMAN, Week, printed};
use crate::host::store;

impl Week {
    pub fn cannot_share_the_volume(&self, other_host: usize) {
        let again = format!("{} --again", self.run_on(other_host, "name: box\nvolume: /data"));
        assert!(self.refusal(&again, "VolumeInUse").contains("box"));
        self.refusal("volume rm box", "VolumeInUse");
    }

    pub fn manages_volumes(&self) {
        let listed = self.json("volume list");
        assert!(
            listed[0]["name"] == "box" && listed[0]["files"] == 3 && listed[0]["held_by"].is_null(),
            "{listed}"
        );
        printed(&mut self.ionet("volume cp box twin"));
        self.refusal("volume cp box twin", "InvalidInput");
        printed(&mut self.ionet("volume rm box --yes"));
        self.refusal("volume cp box ./gone", "UnknownVolume");

        printed(&mut self.ionet("volume cp twin ./plain"));
        let [sent, kept] =
            ["weights", "plain/weights"].map(|name| fs::read(self.laptop.path().join(name)).unwrap());
        assert!(sent == kept && self.read("plain/runs") == "run\nrun\n");
        self.write("plain/note", "from the laptop\n");
        printed(&mut self.ionet("volume cp ./plain seeded"));
        assert_eq!(
            self.prints(
                PODMAN,
                "name: seeded\nvolume: /v\nuser: nobody\ncommand: id -u; cat /v/note; rm /v/note"
            ),
            "65534\nfrom the laptop\n"
        );

        // A volume that does not fit is named, and stays as it was.
        let cramped = self.run_on(DOCKER, "name: twin\nvolume: /v\ndisk: 4MB");
        let before = self.renter.balance("USDC");
        assert!(self.refusal(&cramped, "Declined").contains("volume"));
        assert_eq!(self.renter.balance("USDC"), before);
        assert_eq!(self.prints(DOCKER, "name: twin\nvolume: /v\ncommand: ls /v"), "runs\ntree\nweights\n");
    }

    pub fn keeps_a_volume_in_a_store(&self, s3: &ScratchS3) {
        let keys = format!("name: kept\nvolume: /v\n{}", store("s3://outputs/runs", &s3.store().endpoint));
        self.write("seed/file", "");
        printed(&mut self.ionet("volume cp ./seed kept"));
        self.refusal(&self.run_on(DOCKER, &keys), "VolumeNotInStore");
        printed(&mut self.ionet("volume rm kept --yes"));
        assert_eq!(self.prints(DOCKER, &format!("{keys}\ncommand: seq 3 > /v/old; echo a > /v/gone")), "");
        assert_eq!(self.prints(PODMAN, &format!("{keys}\ncommand: cat /v/old; rm /v/gone")), "1\n2\n3\n");
        assert_eq!(self.json("volume list --job job.yaml")[0]["files"], 1);
        assert_eq!(self.json("volume list"), serde_json::json!([]));
        printed(&mut self.ionet("volume rm kept --job job.yaml --yes"));
        assert!(
            s3.keys().iter().all(|key| !key.contains("volumes/kept/") || key.ends_with('/')),
            "{:?}",
            s3.keys()
        );
    }
}
