"""Which addresses an agent's callback may reach."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")


class AllowedTargets:
    """Public addresses, and the hosts and ranges that the operator has listed."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[str] = set()
        for entry in entries:
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                if not entry.replace(".", "").replace("-", "").replace("_", "").isalnum():
                    raise ValueError(f"{entry!r} is neither a host nor a CIDR range") from None
                self._hosts.add(_normalized(entry))

    def allow(self, host: str, address: Address) -> bool:
        """Whether `host`, found at `address`, may be connected to."""
        address = _unwrapped(address)
        listed = _normalized(host) in self._hosts or any(address in network for network in self._networks)
        return listed or _is_public(address)

    def refuse_without_lookup(self, host: str) -> bool:
        """Whether the host's name alone shows that it is not allowed."""
        addresses = _known_addresses(_normalized(host))
        return bool(addresses) and not any(self.allow(host, address) for address in addresses)


def _normalized(host: str) -> str:
    return host.lower().removesuffix(".")


def _known_addresses(host: str) -> list[Address]:
    if host == "localhost" or host.endswith(".localhost"):
        return [IPv4Address("127.0.0.1"), IPv6Address("::1")]
    try:
        # inet_aton also reads the short, octal and hexadecimal forms that a resolver would.
        return [ip_address(host if ":" in host else socket.inet_aton(host))]
    except (OSError, ValueError):
        return []


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)
