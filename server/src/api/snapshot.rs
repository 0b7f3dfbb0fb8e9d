//! Keeps `docs/openapi.json` equal to the routes' own description, so that a change to the API shows in review.

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");

#[test]
fn the_openapi_snapshot_is_up_to_date() {
    let document = super::documented_routes().1.to_pretty_json().unwrap() + "\n";
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PATH, &document).unwrap();
    }
    assert!(
        std::fs::read_to_string(PATH).unwrap() == document,
        "docs/openapi.json is stale; run `UPDATE_DOCS=1 scripts/test up_to_date`"
    );
}
