use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::Local;

impl Local {
    /// It runs the package's own tests, among them a sweep that is wider than the market.
    pub fn serves_the_built_wheel(&self) {
        let (outside, team) = (TempDir::new().unwrap(), self.team("python@example.test", "100"));
        let script = r#"cp -r "$0" source; python3 -m venv venv; venv/bin/pip wheel --quiet --no-deps ./source
            venv/bin/pip install --quiet ionet-*.whl pytest==9.2.0; mv source/tests .; rm -r source
            IONET_HOME=$PWD venv/bin/pytest --quiet tests"#;
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../python"))
            .current_dir(&outside);
        let output =
            command.env("IONET_CLOUD_URL", &team.url).env("IONET_API_KEY", &team.key).output().unwrap();
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
