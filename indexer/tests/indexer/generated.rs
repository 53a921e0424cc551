use std::path::Path;
use std::{env, fs};

#[test]
fn the_committed_openapi_document_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../generated/openapi.json");
    let current = format!("{:#}\n", ionet_indexer::openapi());
    let is_current = || fs::read_to_string(&path).is_ok_and(|committed| committed == current);
    if env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") && !is_current() {
        fs::write(&path, &current).unwrap();
    }
    assert!(is_current(), "generated/openapi.json is stale; run this test with UPDATE_GENERATED=1");
}
