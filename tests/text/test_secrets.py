"""Every key and password here is made up."""

import base64
import json
import random
import shutil
from contextlib import closing

import apsw
import pytest

from library_of_context import LibraryOfContext
from library_of_context.text import secrets
from support.specimen import RELEASED

TOKEN = "ghp_" + "a1B2c3" * 6
KEY_LINES = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(5)] + ["Qx7bZk0="]
KEY = ["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"]

FRAMES = {
    "plain": lambda lines: "\n".join(lines),
    "windows": lambda lines: "\r\n".join(lines),
    "numbered": lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 9)),
    "cat -n": lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 9)),
    "grep": lambda lines: "\n".join(f"deploy/prod.conf:{n}:{line}" for n, line in enumerate(lines, 9)),
    "added": lambda lines: "\n".join(f"+{line}" for line in lines),
    "removed": lambda lines: "\n".join(f"-{line}" for line in lines),
    "log": lambda lines: "\n".join(f"web-1 | 2026-03-02T09:14:07Z {line}" for line in lines),
    "coloured": lambda lines: "\n".join(f"\x1b[32m{line[:5]}\x1b[m\x1b[K{line[5:]}\x1b[0m" for line in lines),
    "source": lambda lines: "\n".join(f"    {json.dumps(line + chr(10))}" for line in lines),
    "json": lambda lines: json.dumps({"out": "\n".join(["", *lines]), "code": 0}),
    "json twice": lambda lines: json.dumps(json.dumps({"out": "\n".join(lines)})),
    "coloured json": lambda lines: json.dumps("\n".join(f"\x1b[1m{line}\x1b[0m" for line in lines)),
}

# The secret stands between « and ».
GIVEN_AWAY = f"""
«{TOKEN}»
SMTP_PASSWORD=«Zk4swordfish9»
export DB_PASS=«swordfish»
PGPASSWORD=«tr0ub4dor» psql -h db
DB_PASSWORD=«a9(X,k#2!q»
DB_PASSWORD="«two words 4»"
MAIL_PASSWORD=«abcd efgh ijkl mnop»
SECRET_KEY_BASE=«0f3a9c1d7e5b2a48»
MAILGUN_KEY=«key-3ax6xnjp29jd6fds»
ADMIN_PASSWORD=«!Passw0rd»
DB_PASSWORD=«Summer(2024)»
host=db password=«swordfish» dbname=shop
root:«Vq7hunter2Lx»@tcp(db:3306)/shop
password    «Zk4swordfish9»
BOT_TOKEN=«4417001:AAbxk-qwe»
aws_secret_access_key = «wJk3rXUtnFEMI/K7MDENG/bPxRfiCYzz9PLEKEYq»
password = «swordfish»
  password: «swordfish»
  POSTGRES_PASSWORD: «my_local_pw»
spring.datasource.password=«hunter2»
{{"user": "ann", "password": "«p@ss, w0rd»", "port": 5432}}
{{'clientSecret': '«lemon-tree»'}}
api_key = "«b7f3e1d09c»"
password: str = "«hunter2»"
connect(user="ann", password="«swordfish»")
config["password"] = '«swordfish»'
DATABASE_URL=postgres://shop:«Vq7hunter2Lx»@db.internal/orders
redis://:«p@ss/word»@cache:6379
https://example.test/v1?api_key=«abcdefgh»&page=2
Server=db;Password=«swordfish»;Database=shop
PASSWORD=${{DB_PW:-«hunter2»}}
- ${{DB_PASSWORD:-«swordfish»}}
postgres://shop:${{PW:-«swordfish»}}@db/orders
password: ${{DB:«swordfish»}}
{{{{ db_password | default('«swordfish»') }}}}
os.environ.get("DB_PASSWORD", "«swordfish»")
password = os.getenv("PW_1", "«swordfish»")
process.env.JWT_SECRET || '«swordfish»'
variable "db_password" {{ default = "«swordfish»" }}
- name: DB_PASSWORD¶  value: «swordfish»
password: >-¶  «swordfish»
<password>«swordfish»</password>
<add key="ApiKey" value="«swordfish»"/>
Authorization: Basic «YW5uOmh1bnRlcjI=»
curl -H "X-Api-Key: «b7f3e1d09c»" example.test
Cookie: «session=b7f3e1d09c»
curl -s -u ann:«swordfish» example.test
mysql -u root -p«swordfish» shop
deploy --token «b7f3e1d09c» --fast
ENV API_TOKEN «swordfish»
CREATE USER ann WITH PASSWORD '«swordfish»';
machine example.test login ann password «swordfish»
//registry.example.test/:_authToken=«b7f3e1d09c»
DBPASS=«swordfish»
[![badge](https://example.test/b.svg?token=«yenl5fzxxr»)](https://example.test/shop)
<img src="https://example.test/b.svg?token=«RXP95LE2XL»"></a>
create user ann identified by '«swordfish»';
grant all on shop.* to 'ann'@'%' identified by '«swordfish»';
pass: «blue7-tiger-moon»
DB_PASSWORD_REPLICA=«swordfish»
GITHUB_PAT=«Kq7mzPw2xvKq7mzPw2»
ansible_become_pass: «swordfish»
API key: «4f9a8b7c6d5e4f3a2b1c»
  DB_PASSWORD: «correct horse battery»
  password: «c3dvcmRmaXM=»
jwt.secret=«mySuperSecretKey»
db_password = «blue_tiger_moon»
{{ user: 'ann', pass: '«swordfish»' }}
Server=db; User Id=sa; Password=«swordfish»; Encrypt=true
Server=db;Uid=sa;Pwd=«swordfish»;
curl -d 'password=«swordfish»&username=ann' example.test
https://example.test/c?sv=2022&sig=«Kq7mz%2BPw2xv%3D»&sp=r
https://example.test/«bot7123456789:AA{"Kq7mzPw2" * 4}»/getMe
#define WIFI_PASSWORD "«swordfish»"
storePassword '«swordfish»'
SetEnv DB_PASSWORD «swordfish»
masterauth «Kq7mzPw2xv»
char password[] = "«swordfish»";
let password = String::from("«swordfish»");
source.setPassword("«swordfish»");
props.put("password", "«swordfish»");
smtp.login("ann@example.test", "«swordfish»")
System.getenv("DB_PASSWORD") ?: "«swordfish»"
parser.add_argument("--password", type=str, default="«swordfish»")
{{{{ .Values.password | default "«swordfish»" }}}}
"args": ["--api-key", "«swordfish»"]
{{"name": "DB_PASSWORD", "value": "«swordfish»"}}
<key>API_KEY</key>¶<string>«swordfish»</string>
<password><![CDATA[«swordfish»]]></password>
alter role ann with password '«swordfish»';
db.internal:5432:shop:ann:«swordfish»
jdbc:oracle:thin:ann/«swordfish»@db:1521/shop
mongosh -u ann -p «swordfish» shop
echo "«swordfish»" | docker login -u ann --password-stdin
const apiKey =¶  "«Kq7mzPw2xvKq7mz»";
gh secret set API_TOKEN --body "«Kq7mzPw2xv»"
name,url,password,note¶shop,"a,b",«swordfish»,x
| id | password |¶|----|----|¶| 1 | «swordfish» |
The password of the staging site is «Kq7mzPw2xv».
""".strip().splitlines()

ORDINARY = """
const STORAGE_KEY = "todos-v2";
ROUTING_KEY = "orders.v1.created"
auth: oauth2-proxy
INITIAL_KEY = 0x7FF0000000000000
HoldKeyToolUseBlock = BetaHoldKeyToolUseBlock
Load the library identified by 'name'.
{"Authorization": "Basic <username>:<password>"}
{"Authorization": f"Basic {encode(user, word)}"}
password = get_password()
max_tokens=4096
token: str
def sign(private_key: Ed25519PrivateKey, data):
password: SecretStr
password: Optional[str] = None
def login(user, password=None, token=token, api_key=settings.api_key):
self.password = password
secret = os.environ["SECRET"]
password = input("Password: ") or getpass("Again: ")
if password == other:
PASSWORD_FILE=/run/secrets/db
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=
API_KEY=<your key here>
API_KEY=your-api-key
token: ${{ secrets.GITHUB_TOKEN }}
PWD=/home/ann/shop
eos_token = "</s>"
{"key": "user_42", "next_page_token": "b7f3e1d09c", "password": "Enter your password"}
fields = ("password", "email")
"showPassword": "Show",
"@octokit/auth-token": "5.0.0-beta3",
existingSecret: db-credentials
private_key = "certs/server.pem"
PASSWORD_HASHER=argon2id
OPENAI_API_KEY=sk-your-key-here
user.password = newPassword
Boarding pass: LH1234A
Trade secret: Confidential
Each password goes through Pbkdf2Sha256 since commit 4f9a8b7c6d, and then utf8ToBase64.
{"password": null, "id": "Kq7mzPw2xv"}
parser.add_argument("--password", "-p", help="what to log in with")
secret "db-credentials" not found
load_secret("database")
store_key = "cart"
MIN_PASSWORD_STRENGTH=medium
The token budget of run Xk3pQ9zLm2 was small.
| Feature | API key |¶| Search | Needed |
| password | string | Yours |¶| hostname | string | Ours |
from forms import user, password, host¶from views import home, about, contact
--- PASS: TestOrders2 (0.01s)
password: the one that you chose at the start
Use the --password flag, and keep the token secret.
postgres://user:password@host/db and http://localhost:8080/@ann and ssh://git@example.test
The file starts with -----BEGIN OPENSSH PRIVATE KEY----- and ends with -----END OPENSSH PRIVATE KEY-----.
""".strip().splitlines()


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_secret_goes_and_the_rest_stays_however_it_is_framed(frame):
    wrong = []
    for line in GIVEN_AWAY:
        secret = line.partition("«")[2].partition("»")[0]
        text = frame([*line.replace("«", "").replace("»", "").split("¶"), "The end."])
        found = [text[start:end].replace("\x1b[m\x1b[K", "") for _, start, end in secrets.find(text)]
        if found != [secret] or secrets.find(secrets.redact(text)):
            wrong.append((line, found))
    assert wrong == []


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_code_and_prose_stay(frame):
    assert [line for line in ORDINARY if secrets.find(frame([*line.split("¶"), "The end."]))] == []


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("shown", [KEY, KEY[:4], KEY[3:]], ids=["whole", "head", "tail"])
def test_a_private_key_goes_whole_and_counts_once(frame, shown):
    text = frame(["It is due in May.", *shown, "It is due in June."])
    left = secrets.redact(text)
    assert len(secrets.find(text)) == 1
    assert [line for line in KEY_LINES if line[-7:] in left] == []
    assert "due in May" in left
    assert "due in June" in left


def test_a_field_is_known_by_its_name():
    given = {"password": "swordfish", "env": [{"name": "API_KEY", "value": "lemon"}], "key": "Enter"}
    assert secrets.map_strings(given, secrets.redact) == {
        "password": "[redacted password]",
        "env": [{"name": "API_KEY", "value": "[redacted secret]"}],
        "key": "Enter",
    }


def test_what_format_1_stored_is_hidden_from_requests_and_kept_for_exports(tmp_path):
    path = shutil.copy(RELEASED / "format_1.db", tmp_path / "library.sqlite")
    shown = "The depot's settings:\nDEPOT_PASSWORD=Zk4swördfish9\n"
    with closing(apsw.Connection(str(path))) as db:
        seq, record_id = db.execute(
            "SELECT seq, id FROM records WHERE kind = 'part' AND state = 'current'"
        ).fetchone()
        db.execute("UPDATE bodies SET text = ? WHERE record = ?", (shown, seq))

    with LibraryOfContext(path, namespace="ferry") as library:
        assert library.read(record_id).text == shown.replace("Zk4swördfish9", "*" * 14)
        library.export(tmp_path / "export.jsonl")
        assert "other text" not in str(library.import_(tmp_path / "export.jsonl").reasons)
        library.forget([record_id])
    assert b"Zk4sw" not in path.read_bytes()
    assert b"Zk4sw" in (tmp_path / "export.jsonl").read_bytes()
    with LibraryOfContext(tmp_path / "other.sqlite", namespace="ferry") as other:
        other.import_(tmp_path / "export.jsonl")
        assert "Zk4sw" not in other.read(record_id).text
