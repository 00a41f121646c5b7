# In the form of development.yaml. Written after the detector was finished, and never used to change it.
# Once a case here has guided a change, move it to development.yaml and write a new one.
jobs.py: |
  cache = redis.Redis(host="cache", port=6379, password="⟦basalt-column-9⟧", db=2)

  EMAIL_HOST_PASSWORD = '⟦jdkr ufmw qpzl xnvt⟧'

  app.config.update(MAIL_USERNAME="ops", MAIL_PASSWORD="⟦Gneiss_Band4⟧")

  ftp = FTP("files.shop.io"); ftp.login(user="ops", passwd="⟦gneissband⟧")

  driver = GraphDatabase.driver(uri, auth=basic_auth("neo4j", "⟦sch1stose⟧"))

  URL = f"mysql+pymysql://etl:⟦Shale%40Bed5⟧@{host}:3306/shop"

  settings = dict(db_user="etl", db_password="⟦2024slate⟧")

  account.set_password("⟦Marble.Vein.6⟧")

  headers = {"X-API-KEY": "⟦c41d-77be-a902-ffe1⟧"}

  monkeypatch.setenv("SERVICE_SECRET", "⟦tuff0ash0fall⟧")

  with zipfile.ZipFile(path) as archive: archive.extractall(pwd=b"⟦pumice77⟧")

  password = keyring.get_password("shop-cli", account)

  SENSITIVE = {"password", "secret", "api_key", "cookie"}

  password_style = "bold red"

  click.option("--password", prompt=True, hide_input=True, envvar="SHOP_PW")

  secret_key = Path("/run/secrets/app").read_text(encoding="utf8")

  access_token = response.json()["access_token"]

  pad_token = "[PAD]"

  assert "password" not in redacted, "leak #42"

  pwd = os.environ.get("PWD", "/home/app")
server.js: |
  const client = new Client({ node, auth: { username: 'elastic', password: '⟦Ch3rt+Nodule⟧' } });

  process.env.SESSION_SECRET = "⟦flint-knapper-eleven⟧";

  await axios.post('/login', { email: 'ann@shop.io', password: '⟦flint1066⟧' });

  exports.DB_PWD = '⟦Fl!nt_Axe⟧';

  if (req.body.password !== '⟦obsidian⟧') return res.sendStatus(401);

  const hash = await bcrypt.hash('⟦0bsidianEdge⟧', 10);

  const views = { changePassword: 'account/change', resetToken: 'rt' };

  input.type = input.type === 'password' ? 'text' : 'password';

  const apiKey = req.header('x-shop-auth');

  const passwordStrength = score > 3 ? 'excellent' : 'poor';

  emitter.on('password', 'blur', validate);
config.ts: |
  export default { database: { password: "⟦Gabbro*Sill12⟧" } } satisfies Config;

  private static readonly CLIENT_SECRET = '⟦gabbr0-s1ll-xq⟧';

  const password: string = config.get<string>('db.phrase', '⟦gabbro13⟧');

  const labels = { password: $localize`:@@pw:Passphrase` };

  interface Props { password?: string; onPassword: (value: 'set' | 'cleared') => void }

  export const TOKEN_STORAGE_KEY = 'shop.v2.session';
main.go: |
  package main
  func f() { user, password := "ops", "⟦dolerite⟧" }

  package main
  func f() { cfg.Net.SASL.Password = "⟦Dole:rite/14⟧" }

  package main
  func f() { in := &rds.Input{MasterUserPassword: aws.String("⟦doleritedyke⟧")} }

  package main
  func f() { os.Setenv("VAULT_TOKEN", "⟦s.7hQ2mZ9xLp41⟧") }

  package main
  func f() { conn.Bind("cn=admin,dc=shop", "⟦Dyke5warm⟧") }

  package main
  const flagPassword = "db-password"

  package main
  func f() { password := secret.Data["value"] }

  package main
  func f() { log.Printf("password changed for %s at v2", user) }

  package main
  var cases = []T{{name: "empty password", want: "E1001"}}
main.rs: |
  fn f() { let options = PgConnectOptions::new().username("ops").password("⟦andesite⟧"); }

  pub const JWT_SECRET: &[u8] = b"⟦andes1te-lava-fl0w⟧";

  fn f() { settings.insert("db_password".to_string(), "⟦andesite15⟧".to_string()); }

  fn f() { let password = matches.value_of("phrase").unwrap(); }

  enum E { #[error("password rejected after {0} tries")] Password(u8) }

  const PASSWORD_VAR: &str = "SHOP_PW";
Main.java: |
  class A { void f() { config.addDataSourceProperty("password", "⟦Rhyo!lite16⟧"); } }

  class A { Object m = Map.of("username", "ops", "password", "⟦rhyolite17⟧"); }

  class A { Object c = new PostgreSQLContainer<>("postgres:16").withPassword("⟦rhyolites⟧"); }

  class A { private String keystorePassword = "⟦Rhyo lite 18⟧"; }

  class A { Object c = new BasicAWSCredentials(id, "⟦q7Zr+u2Lk9/Tb4Wm1Xc8Vn5Hs3Jd6Fg0PyAe2Qi7⟧"); }

  class A { static final String COLUMN_PASSWORD = "usr_pwd"; }

  class A { Object password = new JPasswordField("", 20); }

  class A { String password = prefs.getString("saved", ""); }

  class A { void f() { errors.rejectValue("password", "Size.userForm.password"); } }
board.c: |
  char pass[] = "⟦dacite2019⟧";

  wifi_config_t c = { .sta = { .ssid = "lab", .password = "⟦dacitedome⟧" } };

  void f(void) { conn = PQconnectdb("dbname=shop user=ops password=⟦Dacite19x⟧ port=5432"); }

  static struct option options[] = { {"password", required_argument, 0, 'p'} };

  #define SECRET_SIZE 0x20

  void f(void) { FILE *passwd = fopen("/etc/shadow", "r"); }
board.cpp: |
  void f() { options.set_password("⟦Scoria#Cone20⟧"); }

  const std::string Config::PASSWORD = "⟦scoriacone⟧";

  void f() { WiFi.begin("lab", "⟦Scoria21cone⟧"); }

  void f() { auto password = json["account"]["phrase"].get<std::string>(); }

  void f() { passwordEdit->setPlaceholderText(tr("At least 10 characters")); }
settings.php: |
  $databases['default']['password'] = '⟦Chalk&Cliff22⟧';

  $link = mysqli_connect('localhost', 'shop', '⟦chalkcliff⟧', 'shop');

  private $apiSecret = "⟦ch4lkCl1ff23⟧";

  putenv('MAIL_PASSWORD=⟦Chalk24cliff⟧');

  'password' => 'nullable|between:8,64',

  $password = $request->input('new_phrase');

  'passwords' => 'users',
deploy.rb: |
  set :db_password, "⟦Marl-Pit-25⟧"

  request.basic_auth 'ops', '⟦marlpit26⟧'

  ENV['REDIS_PASSWORD'] ||= '⟦marlpits⟧'

  password = Rails.application.credentials.dig(:db, :phrase)

  config.filter_parameters += [:password, :token]
Program.cs: |
  var builder = new SqlConnectionStringBuilder { UserID = "ops", Password = "⟦Gypsum(27)⟧" };

  string clientSecret = "⟦gY7~psum.Rose_28⟧";

  smtp.Authenticate("ops@shop.io", "⟦Gypsum29rose⟧");

  var password = Environment.GetEnvironmentVariable("SHOP_PW");

  ModelState.AddModelError("Password", "Too easy to guess.");
Build.kt: |
  keyPassword = "⟦halite30⟧"

  const val API_TOKEN = "⟦h4l1te-Cub3-31⟧"

  val password by remember { mutableStateOf("") }

  @SerializedName("access_token") val accessToken: String? = null
init.lua: |
  local db = { user = "ops", password = "⟦Mica^Sheet32⟧" }

  local password = ngx.var.arg_phrase
setup.ps1: |
  $password = ConvertTo-SecureString "⟦Mica!Sheet33⟧" -AsPlainText -Force

  $password = Read-Host "Phrase" -AsSecureString
install.sh: |
  ADMIN_PASS="⟦feld spar 34⟧"

  sshpass -p '⟦Feld$par35⟧' scp a.tgz ops@build:

  keytool -genkey -alias shop -storepass ⟦feldspar36⟧ -keyalg RSA

  git clone https://ci:⟦feld37spar⟧@git.shop.io/shop.git

  rabbitmqctl add_user worker ⟦Feld38spar⟧

  SECRET_DIR=/etc/shop/secrets

  [ -z "$PASSWORD" ] && usage

  export API_KEY="$(vault kv get -field=key shop/api)"

  passwd -l backup2
Makefile: |
  DB_PASSWORD ?= ⟦olivine39⟧

  TOKEN := $(shell cat .token)
Dockerfile: |
  ENV GF_SECURITY_ADMIN_PASSWORD=⟦Oli-vine-40⟧

  ENV SECRET_KEY_BASE_DUMMY=1

  COPY secrets.example.yml /app/config/
stack.yaml: |
  datasource:
    username: shop
    password: ⟦Garnet@Red41⟧

  - name: RABBITMQ_DEFAULT_PASS
    value: ⟦garnetred⟧

  args: ["--db-password", "⟦Garnet42red⟧"]

  clientSecret: "⟦8e1c0b7a-55d2-4c1f-9a3e-0f6b2d9c7e41⟧"

  - key: smtp_password
    sync: false
    value: ⟦g4rnet.red⟧

  password: !vault |
    $ANSIBLE_VAULT;1.1;AES256

  passwordSecretKey: postgres-password

  automountServiceAccountToken: false

  password: "Пароль"

  secret:
    secretName: web-cert

  token: ${{ github.token }}

  password_authentication: disabled
gradle.properties: |
  signing.password=⟦Beryl=Green!43⟧

  nexusPassword=⟦berylgreen⟧

  sasl.jaas.config=PlainLoginModule required username="ops" password="⟦beryl-44⟧";

  label.password.confirm=Repeat it

  jwt.secret.location=classpath:jwt.key
my.cnf: |
  [client]
  password=⟦T0paz;Blue⟧

  admin_password = ⟦topazblue⟧ ; first start only

  default_password_lifetime = 180

  password_required = yes
context.xml: |
  <Connector port="8443" keystorePass="⟦zircon45⟧" />

  <db:password>⟦Zir-con-46⟧</db:password>

  <setting name="ApiSecret" serializeAs="String">
    <value>⟦z1rc0nGrain47⟧</value>
  </setting>

  <xs:element name="password" type="xs:string" minOccurs="0"/>

  <string name="error_password">That did not work</string>
launch.json: |
  {"env": {"DB_PASSWORD": "⟦Jasper/Red48⟧"}}

  {"ConnectionStrings": {"Main": "Server=db;Uid=ops;Pwd=⟦jasper49⟧;"}}

  {"users": [{"login": "ops", "pass": "⟦jasperred⟧"}]}

  {"required": ["password", "email"], "token_type": "Bearer"}

  {"password": "Wachtwoord", "showPassword": "Tonen"}
pyproject.toml: |
  broker = { host = "mq", password = "⟦Agate Band 50⟧" }

  password_command = "pass show shop/db"
vars.tf: |
  administrator_login_password = "⟦Onyx!Black51⟧"

  secret_string = jsonencode({ password = "⟦onyxblack⟧" })

  kms_key_id = "alias/shop-2024"

  password = data.vault_generic_secret.db.data["phrase"]
users.sql: |
  CREATE LOGIN etl WITH PASSWORD = N'⟦Opal#Fire52⟧';

  SET PASSWORD FOR 'etl'@'%' = '⟦opalfire53⟧';

  COMMENT ON COLUMN users.password IS 'Salted and hashed';

  CREATE INDEX tokens_user ON tokens (user_id, token);
Login.vue: |
  <script>export default { data: () => ({ password: '⟦Pyrite54!⟧' }) }</script>

  <PasswordInput v-model="form.password" @update:password="store" name="password" />

  <a href="/password/new" class="text-blue-600">Forgot your password?</a>
NOTES.md: |
  - user: ops
  - password: ⟦Galena55lead⟧

  Log in with `ops` / `⟦Galena!56⟧` (the password expires monthly).

  ## Password rules

  Tokens expire after 3600s, and the secret is rotated with `rotate --v2`.

  OPENAI_API_KEY=sk-...
