import pytest

from clusterbook.definition.address import locate, locate_plain


def test_a_whole_job_is_located_as_each_of_its_addresses_is():
    addresses = ["gpu1:2222", "GPU2.Example.:02222", "192.0.2.1:0", "10.0.0.0:65535"]
    assert list(zip(*locate_plain(addresses), strict=True)) == [locate(address) for address in addresses]


@pytest.mark.parametrize(
    "odd",
    [
        "",
        "*",
        "a:1,b:1",
        "a:1\nb:1",
        "a:1\n",
        "a:65536",
        "[::1]:1",
        "Localhost:1",
        "ip6-loopback:1",
        "0.0.0.0:1",
        "127.0.0.2:1",
        "\u212a:1",  # The kelvin sign, whose lower case is "k".
        "a." * 127 + "a:1",
    ],
)
def test_a_job_with_an_unusual_address_is_left_to_be_checked_one_by_one(odd):
    assert locate_plain(["gpu1:2222", odd]) is None
