"""OpenID Connect providers on loopback: a real one, and one that can be told to get things wrong."""

import base64
import hashlib
import json
import secrets
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import httpx
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.servers import eventually, free_port, require

CLIENT_ID, CLIENT_SECRET = "clusterbook", "the-client-secret-of-the-tests"
ROLES = {
    "platform": "admin",
    "editors": "editor",
    "everyone": "reader",
    "vision": "editor:vision-*",
    "speech": "editor:speech-*",
    "auditors": "reader:ledger-*",
}


def variables(issuer, public_url):
    return {
        "CLUSTERBOOK_PUBLIC_URL": public_url,
        "CLUSTERBOOK_OIDC_ISSUER": issuer,
        "CLUSTERBOOK_OIDC_CLIENT_ID": CLIENT_ID,
        "CLUSTERBOOK_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "CLUSTERBOOK_OIDC_ROLES": json.dumps(ROLES),
    }


def claims_of(subject, *groups):
    return {
        "sub": subject,
        "email": f"{subject}@corp.example",
        "email_verified": True,
        "groups": list(groups),
    }


class RealProvider:
    """oidc-provider-mock, which `make test` installs apart because it needs an older Authlib."""

    def __init__(self):
        program = Path(sys.prefix) / "oidc" / "bin" / "oidc-provider-mock"
        require(program.exists(), "oidc-provider-mock")
        port = free_port()
        # Another site than the server's 127.0.0.1, so that the browser treats cookies as it would in use.
        self.issuer = f"http://localhost:{port}"
        self.command = [program, "--port", str(port), "--require-nonce", "true"]

    def __enter__(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        eventually(self._answers, 90)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "oidc-provider-mock has stopped"
        try:
            return httpx.get(f"{self.issuer}/jwks").is_success
        except httpx.TransportError:
            return False

    def add(self, subject, *groups):
        httpx.put(f"{self.issuer}/users/{subject}", json=claims_of(subject, *groups)).raise_for_status()


class ScriptedProvider(ThreadingHTTPServer):
    """Signs in whoever `claims` describes, at once. Unlike the real one, it checks PKCE and the secret."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "first"})
        self.claims, self.userinfo, self.sign, self.is_down = {}, None, None, False
        self.authorizations = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def metadata(self):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "jwks"}
        if self.userinfo:
            paths["userinfo_endpoint"] = "userinfo"
        return {"issuer": self.issuer} | {name: f"{self.issuer}/{path}" for name, path in paths.items()}

    def authorize(self, asked):
        code = secrets.token_hex()
        self.authorizations[code] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def redeem(self, form, authorization):
        asked = self.authorizations.pop(form.get("code"), {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (
            authorization != "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
            or asked.get("code_challenge") != challenge.decode().rstrip("=")
            or asked["redirect_uri"] != form["redirect_uri"]
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (usual | self.claims).items() if value is not None}
        signed = self.sign(claims) if self.sign else signed_with(self.key, claims)
        return 200, {"access_token": "access", "token_type": "Bearer"} | (
            {"id_token": signed} if signed else {}
        )


def signed_with(key, claims):
    return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider = self.server
        path, _, query = self.path.partition("?")
        if provider.is_down:
            self._answer(502, "The provider is down.")
        elif path == "/authorize":
            self._answer(302, None, Location=provider.authorize(dict(parse_qsl(query))))
        else:
            documents = {
                "/.well-known/openid-configuration": provider.metadata(),
                "/jwks": {"keys": [provider.key.as_dict(private=False)]},
                "/userinfo": provider.userinfo,
            }
            self._answer(200, documents[path])

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self._answer(*self.server.redeem(form, self.headers["Authorization"]))

    def _answer(self, status, value, **headers):
        self.send_response(status)
        for name, header in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, header)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
