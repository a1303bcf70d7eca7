//! Damaged input is refused or read, and never a panic.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::LazyLock;
use std::time::Duration;

use assay::formats::yaml::Node;
use assay::import::Importer;
use assay::warehouse::{Limit, Pool};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tokio_util::sync::CancellationToken;

use crate::support::{block_on, repository, seeded};

const SCHEMES: &[&str] = &["postgres", "mysql", "trino", "snowflake", "redshift", "s3", "file", "other"];
const CHARACTERS: &str = "h : / ? & = % %ff %00 é [ ] # @ \0 \n";
/// None of them moves a connection to another host or port.
const PARAMETERS: &str = "?sslmode= ?ssl= ?accessToken=walrus ?password=walrus &password=walrus ?privateKeyFile= \
    ?sslrootcert= ?dateOrder= ?region= ?options= ?charset=";
const DAMAGE: &[&str] = &[
    "",
    "null",
    "[]",
    "{}",
    "-1",
    "1e999",
    "1e9223372036854775808",
    "0",
    "é",
    "(",
    ")",
    "'",
    "[",
    "%",
    "${x}",
    "99999999999999999999999",
    "true",
    " and ",
    "--",
];

/// The address of a server that hangs up.
static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    address
});

fn pieces(lists: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    let all = Vec::from_iter(lists.iter().flat_map(|list| list.split(' ')));
    prop::collection::vec(select(all), 0..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// The user and the start of the password also spell the server's address. Only the engines on sqlx connect
    /// before a statement is sent.
    #[test]
    fn a_url_is_taken_or_refused_without_its_password(scheme in select(SCHEMES), password in pieces(&[CHARACTERS]), rest in pieces(&[CHARACTERS, PARAMETERS])) {
        let url = format!("{scheme}://{0}{password}walrus@{0}/{rest}", *SERVER);
        prop_assume!(url::Url::parse(&url).ok().is_none_or(|url| url.host_str() == Some("127.0.0.1") && url.port() == Some(SERVER.port())));
        let refusal = block_on(async {
            let pool = Pool::new(&url.clone().into(), chrono_tz::UTC, 1, false).map_err(|cause| cause.to_string())?;
            let limit = Limit::new(Duration::from_secs(60), &CancellationToken::new());
            pool.lease(&limit).await.map(drop).map_err(|cause| cause.to_string())
        });
        prop_assert!(refusal.as_ref().err().is_none_or(|cause| !cause.contains("walrus")), "{url}: {refusal:?}");
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn each_check_of_a_damaged_file_is_carried_over_or_listed(
        file in select(&["sodacl.yml", "soda-contract.yml", "schema.yml", "suite.json", "odcs.yaml"][..]),
        damage in prop::collection::vec((any::<Index>(), select(DAMAGE)), 1..12),
    ) {
        let mut text = std::fs::read_to_string(repository("tests/data/import").join(file)).unwrap();
        let word = regex::Regex::new(r"[\w.]+").unwrap();
        for (place, piece) in damage {
            let mut damaged = text.clone();
            damaged.replace_range(place.get(&Vec::from_iter(word.find_iter(&text))).range(), piece);
            if serde_saphyr::from_str::<Node>(&damaged).is_ok() {
                text = damaged;
            }
        }
        let imported = Importer::new(BTreeMap::from([(String::new(), "t".into())])).run(&[(file.into(), serde_saphyr::from_str(&text).unwrap())]);
        prop_assert!(imported.drafts.is_empty() == (imported.carried == 0) && imported.left_out.iter().all(|line| line.starts_with(file)), "{text}");
    }
}
