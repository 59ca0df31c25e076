import subprocess
import sys
from pathlib import Path

from tests.support.servers import ADMIN_TOKEN, Server

# Most names lead to a record that exists, so that more than the 404s is tried. No request is left waiting.
CONFIGURATION = """
[dictionaries.names]
values = ["seen", "prod", "worker"]

[parameters]
"query.wait" = 0
"path.name" = { dictionary = "names", probability = 0.7 }
"path.job" = { dictionary = "names", probability = 0.7 }
"""


def test_every_answer_is_one_that_the_description_allows(tmp_path, database_url):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    with Server(tmp_path, database_url) as server:
        server.admin.save("seen", {"worker": ["a:1", "b:1"]})
        server.admin.save("seen", {}, kind="profiles")
        conforming = ("status_code", "content_type", "response_schema", "response_headers")
        checks = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in conforming)])
        result = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json",
                "--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--checks", checks,
                "--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1",
                "--generation-database", "none", "--suppress-health-check", "all",
            ],
            cwd=tmp_path, capture_output=True, text=True,
        )  # fmt: skip
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr
        assert "Traceback" not in server.log.read_text()


def test_odd_characters_in_any_text_parameter_never_break_the_server(server, name):
    server.admin.save(name, {"worker": ["a:1"]})
    tried = 0
    for path, operations in server.admin.get(f"{server.url}/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "header" or parameter["name"] == "wait":
                    continue
                for odd in ("%00", "a%00b", "%ED%A0%80", "%FF", "%C2%B2", "%25", "9" * 5000, "%0D%0Ax:y"):
                    usual = {"name": name, "job": "worker", "message": "ServerDef", "label": "a", "id": "a"}
                    others = {"host": "a", "index": 0, "rank": 0, "number": 1}
                    url = path.format_map(others | usual | {parameter["name"]: odd})
                    query = f"?{parameter['name']}={odd}" if parameter["in"] == "query" else ""
                    answer = server.admin.request(
                        method, server.url + url + query, content='{"worker": ["a:1"]}'
                    )
                    assert answer.status_code < 500, (method, url, query)
                    tried += 1
    assert tried > 500
