"""A stand-in on loopback for what AWS runs: STS and S3 over TLS, and EKS's Pod Identity agent.

It checks tokens, signatures and expiry. Its clock stands still unless a test moves it.
"""

import base64
import hashlib
import hmac
import json
import re
import secrets
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

from archive_rig import Handler, serving

from lab import pki
from lab.addresses import free_port

BUCKET, REGION = "records", "eu-west-1"
ROLE = "arn:aws:iam::111122223333:role/teams/reclaimd+archive"
STS_AUDIENCE, AGENT_AUDIENCE = "sts.amazonaws.com", "pods.eks.amazonaws.com"
SIGNATURE = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
)


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str = "refused") -> None:
        self.status, self.code, self.message = status, code, message


@dataclass
class Session:
    key_id: str
    secret: str
    token: str
    expires_at: float
    revoked: bool = False

    @property
    def expiration(self) -> str:
        return datetime.fromtimestamp(self.expires_at, UTC).strftime("%FT%TZ")


class Aws:
    sts: str
    agent: str
    s3: str

    def __init__(self, folder: Path) -> None:
        pki.generate(folder)
        self.ca, self.token_file = folder / "ca.crt", folder / "token"
        self.now, self.life = int(time.time()), 3600
        self.objects: dict[str, bytes] = {}
        self.sessions: list[Session] = []
        self.troubles: list[Refusal] = []  # what the next requests for keys get
        self.signers: list[int] = []  # the session of each request that S3 has served
        self.refused: list[str] = []  # S3's codes
        self.after_s3: Callable[[], object] = lambda: None  # before each such request is answered
        self.accepts: Callable[[str, str], bool] = lambda token, _: token == self._token
        self.rotate_token()

    def rotate_token(self) -> None:
        """As a kubelet does. The old one is then refused."""
        self._token = ".".join(secrets.token_urlsafe(size) for size in (60, 600, 256))
        self.token_file.write_text(self._token)

    def environment(self, source: str) -> dict[str, str]:
        """What EKS gives a pod, but with every address the stand-in's."""
        given = {
            "web identity": {
                "AWS_ROLE_ARN": ROLE,
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(self.token_file),
            },
            "Pod Identity": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.agent}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(self.token_file),
                "http_proxy": f"http://127.0.0.1:{free_port()}",  # which must not get the token
            },
        }
        return given[source] | {
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL_STS": self.sts,
            "AWS_ENDPOINT_URL_S3": self.s3,
            "AWS_CA_BUNDLE": str(self.ca),
        }

    def issue(self, token: str, audience: str) -> Session:
        if self.troubles:
            raise self.troubles.pop(0)
        if not self.accepts(token, audience):
            raise Refusal(400, "ExpiredTokenException", "Token expired")
        secret, proof = (base64.b64encode(secrets.token_bytes(n)).decode() for n in (30, 1100))
        key_id = f"ASIA{secrets.token_hex(8).upper()}"
        self.sessions.append(Session(key_id, secret, proof, self.now + self.life))
        return self.sessions[-1]


class Service(Handler):
    aws: Aws

    def date_time_string(self, timestamp: float | None = None) -> str:
        return formatdate(self.aws.now, usegmt=True)

    def do_GET(self) -> None:
        try:
            self.reply(200, self.serve(self.body()))
        except Refusal as refusal:
            self.reply(refusal.status, self.word(refusal))

    do_POST = do_PUT = do_GET

    def serve(self, body: bytes) -> str:
        raise NotImplementedError

    def word(self, refusal: Refusal) -> str:
        return f"<Error><Code>{refusal.code}</Code><Message>{refusal.message}</Message></Error>"


class Sts(Service):
    def serve(self, body: bytes) -> str:
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(body.decode())) if is_form and self.command == "POST" else {}
        if (form.get("Action"), form.get("Version")) != ("AssumeRoleWithWebIdentity", "2011-06-15"):
            raise Refusal(400, "InvalidAction")
        if not re.fullmatch(r"[\w+=,.@-]{2,64}", form.get("RoleSessionName", "")):
            raise Refusal(400, "ValidationError")
        if form.get("RoleArn") != ROLE:
            raise Refusal(403, "AccessDenied", "Not authorized to perform sts:" + form["Action"])
        session = self.aws.issue(form.get("WebIdentityToken", ""), STS_AUDIENCE)
        return f"""<AssumeRoleWithWebIdentityResponse>
  <AssumeRoleWithWebIdentityResult>
    <Audience>{STS_AUDIENCE}</Audience>
    <Credentials>
      <AccessKeyId>{session.key_id}</AccessKeyId>
      <SecretAccessKey>{session.secret}</SecretAccessKey>
      <SessionToken>{session.token}</SessionToken>
      <Expiration>{session.expiration}</Expiration>
    </Credentials>
  </AssumeRoleWithWebIdentityResult>
</AssumeRoleWithWebIdentityResponse>"""

    def word(self, refusal: Refusal) -> str:
        return f"<ErrorResponse>\n  {super().word(refusal)}\n</ErrorResponse>"


class Agent(Service):
    def serve(self, body: bytes) -> str:
        if (self.command, self.path) != ("GET", "/v1/credentials"):
            raise Refusal(404, "NotFound")
        session = self.aws.issue(self.headers.get("Authorization", ""), AGENT_AUDIENCE)
        keys = {"AccessKeyId": session.key_id, "SecretAccessKey": session.secret}
        return json.dumps(keys | {"Token": session.token, "Expiration": session.expiration})

    def word(self, refusal: Refusal) -> str:
        return f"({refusal.code}): {refusal.message}\n"


class S3(Service):
    def serve(self, body: bytes) -> str:
        url, objects = urlsplit(self.path), self.aws.objects
        query = dict(parse_qsl(url.query))
        self.aws.signers.append(self.aws.sessions.index(self.signer(url.path, query, body)))
        self.aws.after_s3()
        key = url.path.removeprefix(f"/{BUCKET}/")
        if self.command == "PUT":
            objects[key] = body
            return ""
        if not key:
            names = (name for name in sorted(objects) if name > query.get("start-after", ""))
            listed = "".join(f"<Contents><Key>{name}</Key></Contents>" for name in names)
            return f"<ListBucketResult>{listed}</ListBucketResult>"
        if key not in objects:
            raise Refusal(404, "NoSuchKey")
        return objects[key].decode()

    def word(self, refusal: Refusal) -> str:
        self.aws.refused.append(refusal.code)
        return super().word(refusal)

    def signer(self, path: str, query: dict[str, str], body: bytes) -> Session:
        if not (found := SIGNATURE.fullmatch(self.headers.get("Authorization", ""))):
            raise Refusal(403, "AccessDenied")
        key_id, scope, signed, signature = found.groups()
        session = next((each for each in self.aws.sessions if each.key_id == key_id), None)
        if not session or self.headers["x-amz-security-token"] != session.token:
            raise Refusal(403, "InvalidAccessKeyId")
        if self.aws.now >= session.expires_at:
            raise Refusal(400, "ExpiredToken")
        own = {name.lower() for name in self.headers if name.lower().startswith("x-amz-")}
        if session.revoked or not {"host", *own} <= set(signed.split(";")):
            raise Refusal(403, "AccessDenied")

        date = self.headers["x-amz-date"]
        request = [
            *(self.command, path),
            "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items())),
            *(f"{name}:{self.headers[name]}" for name in signed.split(";")),
            *("", signed, hashlib.sha256(body).hexdigest()),
        ]
        digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
        key = f"AWS4{session.secret}".encode()
        statement = f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{digest}"
        for part in (date[:8], REGION, "s3", "aws4_request", statement):
            key = hmac.digest(key, part.encode(), "sha256")
        if key.hex() != signature:
            raise Refusal(403, "SignatureDoesNotMatch")
        return session


@contextmanager
def aws_stand_in(folder: Path) -> Iterator[Aws]:
    aws = Aws(folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with ExitStack() as stack:
        aws.sts, aws.s3, aws.agent = (
            stack.enter_context(serving(type("Bound", (service,), {"aws": aws}), secure))
            for service, secure in ((Sts, tls), (S3, tls), (Agent, None))
        )
        yield aws
