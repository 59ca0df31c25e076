"""Proxies and certificates, as the environment names them."""

import httpx
import pytest

import clusterbook
from clusterbook.client.transport import proxy_for


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_direct"),
    [
        ("http://10.1.2.3:8422", "example.com, 10.0.0.0/8", True),
        ("http://10.1.2.3", "10.1.2.9/24", True),
        ("http://11.1.2.3", "10.0.0.0/8,fd00::/8,/,x/9", False),
        ("http://[fd00::1]:8422", "10.0.0.0/8 fd00::/8", True),
        ("http://[fd00::1]", "[fd00::1]", True),
        ("http://book.example.com", ".example.com", True),
        ("http://book.example.com", "10.0.0.0/8", False),
        ("http://127.0.0.2", "", True),
    ],
)
def test_no_proxy_takes_names_addresses_and_ranges(environment, url, no_proxy, is_direct):
    environment.update(http_proxy="proxy:3128", no_proxy=no_proxy)
    assert proxy_for(httpx.URL(url)) == (None if is_direct else "http://proxy:3128")


@pytest.mark.parametrize(
    ("variable", "file"), [("SSL_CERT_FILE", "absent"), ("SSL_CERT_DIR", "absent"), ("SSL_CERT_FILE", "junk")]
)
def test_unreadable_authorities_are_named(environment, tmp_path, variable, file):
    (tmp_path / "junk").write_text("not a certificate")
    environment.update({"SSL_CERT_FILE": "", variable: str(tmp_path / file)})
    with pytest.raises(clusterbook.ClusterbookError, match=f'{file}", which {variable} names'):
        clusterbook.fetch("resnet", url="https://127.0.0.1:1", token="unused")
