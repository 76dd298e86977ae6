//! The network interface that NCCL's settings ask for.

use std::io;
use std::net::IpAddr;

/// With no list, the first of these that matches an interface counts, as in NCCL.
const DEFAULT_LISTS: [&str; 5] = ["ib", "^docker,lo,virbr", "docker", "lo", "virbr"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub address: IpAddr,
}

impl Interface {
    /// Follows `NCCL_SOCKET_IFNAME` and `NCCL_SOCKET_FAMILY`.
    pub fn chosen() -> io::Result<Self> {
        let family = crate::setting("NCCL_SOCKET_FAMILY");
        let is_allowed = |address: IpAddr| match family.as_deref() {
            Some("AF_INET") => address.is_ipv4(),
            Some("AF_INET6") => address.is_ipv6(),
            _ => true,
        };
        let present = if_addrs::get_if_addrs()?.into_iter();
        let usable =
            present.filter(|it| is_allowed(it.ip()) && (it.is_oper_up() || it.is_loopback()));
        let mut usable = Vec::from_iter(usable.map(|it| Self {
            address: it.ip(),
            name: it.name,
        }));
        usable.sort_by_key(|it| it.address.is_ipv6());
        let list = crate::setting("NCCL_SOCKET_IFNAME");
        choose(&usable, list.as_deref()).cloned().ok_or_else(|| {
            io::Error::other(match list {
                Some(list) => format!("no network interface matches NCCL_SOCKET_IFNAME={list:?}"),
                None => "no network interface is up".into(),
            })
        })
    }
}

pub fn choose<'a>(usable: &'a [Interface], list: Option<&str>) -> Option<&'a Interface> {
    let first = |list| usable.iter().find(|it| matches(list, &it.name));
    list.map_or_else(|| DEFAULT_LISTS.into_iter().find_map(first), first)
}

/// The list has the starts of names. After `^` it excludes them, and after `=` they are whole names.
fn matches(list: &str, name: &str) -> bool {
    let (excludes, list) = list
        .strip_prefix('^')
        .map_or((false, list), |it| (true, it));
    let (is_exact, list) = list
        .strip_prefix('=')
        .map_or((false, list), |it| (true, it));
    let mut entries = list.split(',').map(str::trim).filter(|it| !it.is_empty());
    excludes != entries.any(|entry| name == entry || !is_exact && name.starts_with(entry))
}

#[test]
fn a_list_picks_by_start_by_name_or_by_exclusion() {
    let usable = ["lo", "docker0", "eth10", "eth1"].map(|name| Interface {
        name: name.into(),
        address: [127, 0, 0, 1].into(),
    });
    for (list, chosen) in [
        (None, Some("eth10")),
        (Some("lo"), Some("lo")),
        (Some("wlan,eth1"), Some("eth10")),
        (Some("=eth1"), Some("eth1")),
        (Some("^lo,docker"), Some("eth10")),
        (Some("^=lo,docker"), Some("docker0")),
        (Some("wlan,"), None),
    ] {
        assert_eq!(
            choose(&usable, list).map(|it| &*it.name),
            chosen,
            "{list:?}"
        );
    }
    assert_eq!(choose(&usable[..1], None), usable.first());
}
