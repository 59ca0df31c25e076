from tests.support.servers import Server, Terminal


def test_who_changed_it_and_how_to_go_back(tmp_path, database_url):
    with Server(tmp_path / "server", database_url) as server:
        admin = Terminal(tmp_path / "admin", server, **server.database)

        def user(name, *options):
            terminal = Terminal(tmp_path / name)
            terminal.run("login", server.url, stdin=admin.run("token", "create", name, *options).stdout)
            return terminal

        day, night = user("day-shift", "--role", "editor"), user("night-shift", "--role", "editor")
        first = day.json("push", "vision-a", day.write("hosts.txt", "gpu[1-4]\n"), "-m", "First")
        day.run("push", "speech", "hosts.txt")
        night.run("get", "vision-a", "-o", "cluster.json")
        pushed = day.run("push", "vision-a", day.write("hosts.txt", "gpu[1-3]\nspare\n"), "-m", "Swap a host")
        assert "worker/3: gpu4:2222 -> spare:2222" in pushed.stdout

        stale = night.write("cluster.json", (night.home / "cluster.json").read_text().replace("gpu1", "gpu9"))
        for _ in range(2):
            refusal = night.run("push", "vision-a", stale, status=1).stderr
            assert all(text in refusal for text in ("day-shift", "Swap a host", "gpu4:2222 -> spare:2222"))

        day.run("label", "vision-a", "prod", "1")
        day.run("label", "vision-a", "prod", "latest")
        assert night.json("get", "vision-a", "--ref", "prod")["version"] == 2
        [blamed] = [line for line in night.run("blame", "vision-a").stdout.splitlines() if "worker/3" in line]
        assert blamed.split()[:2] == ["2", "day-shift"]

        night.run("rollback", "vision-a", "1")
        log = night.json("log", "vision-a")
        assert (log[0]["version"], log[0]["sha256"], log[1]["labels"]) == (3, first["sha256"], ["prod"])
        assert night.json("diff", "vision-a", "1", "3")["changes"] == []

        reader = user("vision-ci", "--scope", "vision-*", "--expires-in", "1h")
        assert [item["name"] for item in reader.json("list")] == ["vision-a"]
        assert "speech" not in reader.run("audit").stdout + reader.run("get", "speech", status=1).stderr

        head = admin.run("audit", "verify").stdout.split()[-1]
        admin.run("export", tmp_path / "backup.jsonl")

    with_backup = Server(tmp_path / "restored")
    operator = Terminal(tmp_path / "operator", with_backup, **with_backup.database)
    operator.run("import", tmp_path / "backup.jsonl")
    assert operator.run("audit", "verify", "--head", head).stdout.split()[-1] == head
    with with_backup:
        assert operator.json("log", "vision-a") == log
