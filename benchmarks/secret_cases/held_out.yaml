# In the form of development.yaml. Written after the detector was finished, and never used to change it.
# Once a case here has guided a change, move it to development.yaml and write a new one.
tasks.py: |
  client = MongoClient("mongo", 27017, username="report", password='⟦Tuba!March61⟧')

  INFLUX_TOKEN = "⟦Vq3-xT9bLw0Kd7_Ze2Rm==⟧"

  class Config:
      SQLALCHEMY_DATABASE_URI = os.environ.get("DATABASE_URL", "postgresql://web:⟦tubamarch⟧@db/web")

  def mail(sender, password: str = "⟦oboe-reed-62⟧") -> None: ...

  secrets = {"ldap_password": "⟦Oboe#Reed63⟧", "region": "eu"}

  mqttc.username_pw_set("sensor", "⟦oboe64reed⟧")

  options["passphrase"] = """⟦cello suite in gee⟧"""

  session.auth = HTTPDigestAuth("ops", "⟦cellosuite⟧")

  os.system("mysql -h db -u ops -p⟦Cello65⟧ < dump.sql")

  assert check(user.password == "⟦Viola+Da66⟧")

  password = input("Database password (8+ chars): ")

  SECRET_BACKEND = "airflow.providers.hashicorp.secrets.vault.VaultBackend"

  password = models.CharField(_("password"), max_length=128, db_column="pw2")

  api_key = os.environ.get("SHOP_KEY", "")

  connection = connect(host, user, "shop_v2")

  secret = base64.b32encode(os.urandom(10)).decode("ascii")

  ALIASES = {"passwd": "password", "db": "database"}

  mask_token = "<mask>"

  text = re.sub(r"password=\S+", "password=***", text)
index.js: |
  const redis = createClient({ url: 'rediss://app:⟦Flute&Fife67⟧@cache.shop.io:6380' });

  var ADMIN_PASSWORD = "⟦flutefife⟧";

  client.auth('⟦Flute68fife⟧', done);

  cy.login('ann@shop.io', '⟦Picc0lo!⟧');

  form.append('client_secret', '⟦p1cc0l0-h1gh-69⟧');

  class Api { #apiKey = '⟦b4ss00nReed70⟧'; }

  const fields = { password: 'Choose one', confirmPassword: 'Once more' };

  const strong = { password: /(?=.*\d).{8,}/ };

  app.get('/token', '/v2/token', issue);

  const password = url.searchParams.get('p') ?? '';

  const paths = { resetPassword: 'reset/:token', newPassword: '../pages/NewPassword' };
env.ts: |
  export const smtp: Smtp = { user: 'ops', pass: '⟦bassoonist⟧' };

  constructor(private password = '⟦Horn.Call.71⟧') {}

  const headers = { Authorization: 'Token ⟦9c2f7e1ab04d58c3e6f1a7b2⟧' };

  const password = control.get('phrase')?.value as string;

  export enum Step { Password = 'PASSWORD_STEP', Token = 'OTP' }

  const errors = { password: 'minlength' };
db.go: |
  package db
  const (
      user     = "ops"
      password = `⟦horn"call72⟧`
  )

  package db
  func f() { u := url.URL{User: url.UserPassword("ops", "⟦horncall⟧")} }

  package db
  func f() { password := getEnv("DB_PASSWORD", "⟦lutestring⟧") }

  package db
  func f() { opts.SetUsername("ops").SetPassword("⟦Lute5tring⟧") }

  package db
  func f() { r.Use(gin.BasicAuth(gin.Accounts{"ops": "⟦Lute!String73⟧"})) }

  package db
  func f() { password, ok := os.LookupEnv("PGPASS") }

  package db
  const passwordQuery = `SELECT hash FROM users WHERE id = $1`

  package db
  func f() { return fmt.Errorf("token %q: %w", name, err) }

  package db
  var secretType = "kubernetes.io/tls"
db.rs: |
  fn f() { let url = format!("postgres://ops:⟦Harp_Pedal74⟧@{host}/shop"); }

  impl Default for C { fn default() -> Self { Self { password: Secret::new("⟦harppedal⟧".to_owned()) } } }

  fn f() { std::env::set_var("API_SECRET", "⟦h4rp-ped4l-75⟧"); }

  fn f() { let password = Password::new().with_prompt("Vault phrase").interact()?; }

  fn f() { let token = lexer.expect("identifier"); }

  struct A { #[clap(long, env = "SHOP_PASSWORD", hide_env_values = true)] password: String }
Db.java: |
  class A { void f() { factory.setUsername("ops"); factory.setPassword("⟦banjoroll⟧"); } }

  class A { void f() { env.put(Environment.PASS, "⟦Banjo76Roll⟧"); } }

  class A { Object t = new UsernamePasswordToken("ops", "⟦Banjo!Roll77⟧"); }

  interface K { String TRUSTSTORE_PWD = "⟦banjo78⟧"; }

  class A { void f() { Transport.send(message, "ops@shop.io", "⟦Banjo79roll⟧"); } }

  class A { @Column(name = "PASSWORD", columnDefinition = "CHAR(60)") String password; }

  class A { String toString() { return "User{password='" + "[hidden]" + "'}"; } }

  class A { void f() { http.formLogin().passwordParameter("phrase").loginPage("/in"); } }

  class A { static final String PASSWORD_PATTERN = "((?=.*[a-z])(?=.*[@#$%]).{6,20})"; }
link.c: |
  #define MQTT_PASSWD "⟦sitar-drone-80⟧"

  static const unsigned char psk[] = "⟦S1tarDrone81⟧";

  void f(void) { ssh_userauth_password(session, NULL, "⟦sitardrone⟧"); }

  void f(void) { const char *password = getenv("LINK_PW"); }

  void f(void) { fprintf(stderr, "  -p, --password=WORD  what to send\n"); }

  #define TOKEN_SEPARATORS " \t,;"
link.cpp: |
  void f() { auto c = driver->connect("tcp://db:3306", "ops", "⟦Tabla82beat⟧"); }

  struct Account { std::string password = "⟦tablabeat⟧"s; };

  std::map<std::string, std::string> m = {{"password", "⟦Tabla!Beat83⟧"}};

  void f() { QString password = dialog.field("phrase").toString(); }

  constexpr char kPasswordPref[] = "profile.password_manager_enabled";
wp.php: |
  define( 'SMTP_PASS', "⟦Gong*Bath84⟧" );

  $ldap->setOption('bind_password', '⟦gongbath⟧');

  $client = new Client(['auth' => ['ops', '⟦Gong85bath⟧']]);

  public $password = '⟦g0ng b4th⟧';

  'password' => 'sometimes|regex:/[0-9]/',

  $password = trim($row['hash']);

  'password' => __('auth.password'),
seeds.rb: |
  User.create!(email: "ann@shop.io", password: "⟦Drum-Roll-86⟧", password_confirmation: "⟦Drum-Roll-86⟧")

  config.secret_key = '⟦drumr0ll8seven7⟧'

  let(:password) { '⟦Drum88roll⟧' }

  has_secure_password :recovery_password, validations: false

  password = SecureRandom.base58(24)
Auth.cs: |
  static readonly string DbPwd = @"⟦Bell\Tower89⟧";

  var factory = new ConnectionFactory() { UserName = "ops", Password = "⟦belltower⟧" };

  var cert = new X509Certificate2("shop.pfx", "⟦Bell90Tower!⟧");

  [JsonPropertyName("client_secret")] public string ClientSecret { get; init; } = string.Empty;

  var password = reader["Phrase"].ToString();
Db.scala: |
  val dbPassword: String = "⟦Organ^Stop91⟧"

  val props = Map("user" -> "ops", "password" -> "⟦organstop⟧")

  val password = config.getString("db.phrase")
api.dart: |
  static const String _apiKey = '⟦0rg4nSt0p92⟧';

  TextField(obscureText: true, key: Key('password'), hintText: 'Secret words')
run.sh: |
  export RESTIC_PASSWORD='⟦fiddle tune 93⟧'

  mongosh --username ops --password=⟦Fiddle94⟧ shop

  local db_pass=⟦fiddletune⟧

  curl -H "X-Auth-Token: ⟦f1ddl3Tun395⟧" https://shop.io/v1

  ldapsearch -D cn=ops -w ⟦Fiddle96tune⟧ -b dc=shop

  PASSWORD_FILE=~/.shop/pw

  echo "Password: $generated"

  unset DB_PASSWORD API_TOKEN

  aws ecr get-login-password --region eu-west-1
Dockerfile: |
  ENV KEYCLOAK_ADMIN_PASSWORD ⟦zitherpick⟧

  ARG SIGNING_SECRET="⟦Z1ther-Pick-97⟧"

  ENV PASSWORD=""

  RUN pip install passlib==1.7.4 secretstorage==3.3
ci.yml: |
  env:
    POSTGRES_PASSWORD: "⟦Lyre$Bird98⟧"

  - name: SMTP_PASSWORD
    # rotated in May
    value: '⟦lyrebird⟧'

  basic_auth:
    username: prom
    password: ⟦lyre-bird-99⟧

  url: jdbc:postgresql://db/shop?password=⟦Lyre100bird⟧

  api-key: ⟦Lb7xQ2mw9Z⟧

  password: ${DB_PASSWORD:}

  password_file: /run/secrets/prom

  secrets: inherit

  password:
    description: For the registry
    required: true

  - name: Reset password
    run: make reset2

  tokenExpiry: 15m
db.properties: |
  hibernate.connection.password=⟦Cym!bal#101⟧

  ssl.truststore.password=⟦cymbalcrash⟧

  app.jwtSecret= ⟦cymb4l\:cr4sh⟧

  user.password.invalid=Not valid

  password.policy=upperCase(1) and digits(2)
app.conf: |
  smtp_password ⟦Kazoo102hum⟧

  secret = ⟦kaz00hum103⟧

  password_query = SELECT pw FROM users

  auth_basic_user_file /etc/nginx/htpasswd;
beans.xml: |
  <bean id="pool" p:username="ops" p:password="⟦Fife!Drum104⟧"/>

  <Password>
    ⟦fifeanddrum⟧
  </Password>

  <env-entry-name>mailPassword</env-entry-name>
  <env-entry-type>java.lang.String</env-entry-type>
  <env-entry-value>⟦Fife105drum⟧</env-entry-value>

  <password>@@deploy.password@@</password>

  <field name="password" widget="masked" invisible="1"/>
local.json: |
  {"ftp": {"host": "files", "password": "⟦Reed~Pipe106⟧"}}

  [{"name": "API_SECRET", "value": "⟦r33dp1pe107⟧", "slotSetting": false}]

  {"password": "", "remember_password": "Merken"}

  {"scripts": {"token": "node bin/token.js --ttl 3600"}}
config.toml: |
  [smtp]
  password = """⟦Horn Pipe 108⟧"""

  secret_source = "keyring"
db.tf: |
  locals { admin_password = "⟦Jig&Reel109⟧" }

  password_length = 24

  secret_suffix = "state-v2"
grants.sql: |
  ALTER USER 'ops'@'localhost' IDENTIFIED WITH caching_sha2_password BY '⟦jigreel110⟧';

  CREATE USER MAPPING FOR ops SERVER s OPTIONS (user 'ops', password '⟦jigandreel⟧');

  password_hash CHAR(60) DEFAULT NULL COMMENT 'bcrypt',
form.html: |
  <input type="hidden" name="api_key" value="⟦p0lk4Step111⟧">

  <button id="togglePassword" data-password="#pw-field" title="Show">

  <p>Password: <strong>required</strong></p>
DEPLOY.md: |
  Staging password: ⟦Polka112step⟧

  Your password must have 12+ characters.

  `--password` defaults to `$SHOP_PW`.
