# In the form of development.yaml. Written after the detector was finished, and never used to change it.
# Once a case here has guided a change, move it to development.yaml and write a new one.
etl.py: |
  conn = pymssql.connect(server="sql2", user="etl", password="⟦Anvil#Forge11⟧", database="dw")

  SNOWFLAKE = {"account": "ab12345", "user": "ETL", "password": "⟦anvilforge⟧"}

  BROKER_URL = 'sqs://worker:⟦Tongs9Hot⟧@queue.shop.io'

  self.client_secret: Final = "⟦t0ngs~H0t.Iron⟧"

  proxy_pass = "⟦bellows2022⟧"

  ldap.simple_bind_s("uid=etl,ou=apps", "⟦bellowsair⟧")

  env = {**os.environ, "PGPASSWORD": "⟦Bellows!12⟧"}

  browser.find_element(By.NAME, "password").send_keys("⟦Quench13Oil⟧")

  cipher = Fernet(b"⟦mT4vQ8xLr2Zc7Nb1Hk5Wd9Fs3Gy6Jp0Ua_Ee-Ii4Oo8=⟧")

  # FIXME: password is ⟦Quench!Oil14⟧ until the vault works

  password = settings.get("password")

  PASSWORD_PROMPT_RE = r"[Pp]assword( for \w+)?:"

  secret = vault.read("kv/data/etl")["data"]

  user = User(name="ann", password=hash_of(phrase), role="editor")

  token = tokens.get("LBRACE2")

  api_key = "<paste it here>"

  if "password" in column and dtype == "object": drop(column)

  credentials = "~/.config/shop/creds.json"
app.js: |
  const ftp = { host: 'files', secure: true, password: "⟦Chisel_Edge15⟧" };

  window.API_SECRET = '⟦ch1s3l-3dg3-16⟧';

  await signInWithEmailAndPassword(auth, 'ann@shop.io', '⟦Chisel17!⟧');

  function connect(user = 'ops', password = '⟦mallethead⟧') {}

  amqp.connect('amqps://ops:⟦Mallet18⟧@mq.shop.io/main');

  headers.set('Authorization', 'Basic ' + btoa('ops:⟦Mallet19head⟧'));

  const password = $('#phrase').val();

  const columns = [{ key: 'password', title: 'Phrase', width: '120px' }];

  const tips = { password: 'Use twelve or more characters.' };

  dispatch({ type: 'SET_PASSWORD', password });

  const secret = await readFile('./jwt.secret', 'utf8');
auth.ts: |
  JwtModule.register({ secret: '⟦raspAndFile20⟧', signOptions: { expiresIn: '60s' } });

  const users: User[] = [{ id: 1, name: 'ann', password: '⟦rasping⟧' }];

  const password = env.DB_PASSWORD ? env.DB_PASSWORD : '⟦Rasp!File21⟧';

  type Field = 'email' | 'password' | 'otp';

  const password = await ask('Phrase?', { echo: '*' });

  export const ROUTES = { PASSWORD: 'settings/password' };
conn.go: |
  package conn
  var defaultPassword string = "⟦Plane.Iron.22⟧"

  package conn
  func f() { cluster.Authenticator = gocql.PasswordAuthenticator{Username: "ops", Password: "⟦planeiron⟧"} }

  package conn
  func f() { d := gomail.NewDialer("smtp.shop.io", 587, "ops", "⟦Plane23iron⟧") }

  package conn
  func f() { if pass != "⟦awl-point-24⟧" { deny() } }

  package conn
  func f() { form.Set("client_secret", "⟦4wlP01nt25x⟧") }

  package conn
  func f() { password := c.PostForm("pw") }

  package conn
  const keyPassword = "password"

  package conn
  type U struct { Password string `gorm:"size:100;not null" json:"-"` }

  package conn
  func f() { token := strings.TrimPrefix(header, "Bearer ") }
conn.rs: |
  fn f() { let (user, password) = ("ops", "⟦visegrip⟧"); }

  fn f() { config.password = Some("⟦Vise&Grip26⟧".into()); }

  fn f() { session.userauth_password("ops", "⟦Vise27grip⟧").unwrap(); }

  fn f() { let password = std::fs::read_to_string("pw.txt")?; }

  fn f() { let secret = table.get("shared").context("no entry")?; }

  fn f() { write!(out, "password: {:?}", hidden) }
Conn.java: |
  class A { String password = "⟦Lathe⟧" + "⟦Turn28⟧"; }

  class A { void f() { builder.setDefaultPassword("⟦latheturn⟧"); } }

  class A { @Value("${mail.password:⟦latheturns⟧}") private String mailPassword; }

  class A { Object p = new KeyStore.PasswordProtection("⟦Lathe29turn⟧".toCharArray()); }

  class A { void f() { jedis.auth("⟦Lathe!30⟧"); } }

  class A { static final String ATTR_PASSWORD = "userPassword"; }

  class A { String password = json.optString("phrase", null); }

  class A { void f() { log.warn("Bad password for {} (try 2)", name); } }

  class A { String token = "Bearer " + jwt; }
unit.c: |
  static char *db_passwd = "⟦Gouge+Cut31⟧";

  #define AP_PASSWORD "⟦20240611⟧"

  void f(void) { mosquitto_username_pw_set(m, "unit", "⟦gouge32cut⟧"); }

  void f(void) { if (!strcmp(name, "password")) hide = 1; }

  static const char passwd_path[] = "/etc/shop/passwd";
unit.cpp: |
  const QString kAdminPassword = QLatin1String("⟦adzeblade⟧");

  void f() { conn.connect(host, user, "⟦Adze#Blade33⟧"); }

  void f() { auto secret = node["hmac"].as<std::string>(); }

  void f() { ui->password->setStyleSheet("color: #ff0000"); }
db.php: |
  $db_pass = "⟦Auger!Bit34⟧";

  return ['dsn' => 'mysql:host=db', 'username' => 'shop', 'password' => '⟦augerbit⟧'];

  $transport->setUsername('ops')->setPassword('⟦auger35bit⟧');

  if ($_POST['password'] === '⟦Auger 36⟧') { grant(); }

  'password' => 'bail|required|max:72',

  $password = filter_input(INPUT_POST, 'phrase');

  'password' => 'Heslo',
app.rb: |
  http_basic_authenticate_with name: "ops", password: "⟦sawtooth⟧"

  Redis.new(url: "redis://:⟦Saw37tooth⟧@cache:6379/1")

  API_TOKEN = '⟦s4wT00th38kerf⟧'

  password = params.dig(:user, :phrase)

  f.password_field :password, class: "input-lg2"
Db.cs: |
  string password = "⟦Level&Plumb39⟧";

  client.ClientCredentials.UserName.Password = "⟦levelplumb⟧";

  var r = await manager.CreateAsync(user, "⟦Level40plumb!⟧");

  public const string PasswordClaim = "shop:pw";

  var secret = config.GetValue<string>("Jwt:Signing");
Db.kt: |
  Database.connect(url, driver = "org.h2.Driver", user = "ops", password = "⟦Clamp*Jaw41⟧")

  private const val SECRET = "⟦cl4mp-j4w-42⟧"

  val password = binding.phrase.text.toString()
query.r: |
  con <- dbConnect(Postgres(), user = "ops", password = "⟦clampjaws⟧")

  password <- askpass("Database")
up.sh: |
  MYSQL_PWD='⟦Rivet$Gun43⟧' mysqladmin status

  declare -r SMTP_PASSWORD="⟦rivetgun⟧"

  wget --user=ops --password ⟦Rivet44gun⟧ https://shop.io/a.tgz

  psql -c "ALTER ROLE ops PASSWORD '⟦rivet45gun⟧'"

  az login --service-principal -u app -p ⟦Riv8Q~et.Gun46⟧

  PASSWORD="$2"

  grep -i password /var/log/auth.log

  gpg --batch --passphrase-fd 0 -d a.gpg

  TOKEN=$(curl -s "$URL/token" | jq -r .value)
Dockerfile: |
  ENV NEO4J_USER=ops NEO4J_PASSWORD=⟦Punch47hole⟧

  RUN echo "app:⟦punchhole⟧" | chpasswd

  ARG DB_PASSWORD
  ENV DB_PASSWORD=$DB_PASSWORD
site.yml: |
  mysql_root_password: "⟦Shear!Line48⟧"

  auth:
    postgresPassword: ⟦shearline⟧

  - name: JWT_SECRET
    value: ⟦sh34r-l1ne-49⟧

  password: &db ⟦Shear50line⟧

  DATABASE_URL: mysql://shop:⟦shear51⟧@db:3306/shop

  password: {{ .Values.db.password | quote }}

  passwordKey: redis-password

  - name: SECRET_NAME
    value: shop-prod-2

  no_log_password: true

  token:
    $ref: '#/components/schemas/Token'

  password: ""
site.properties: |
  quarkus.datasource.password=⟦Trowel#Mix 52⟧

  proxyPassword=⟦trowelmix⟧

  oauth.client-secret=⟦tr0w3l_M1x53⟧

  form.password=Password:

  spring.security.user.password=${ADMIN_PW}
php.ini: |
  mysqli.default_pw = "⟦Float54wall⟧"

  secure_password = ⟦floatwall⟧

  password_max_age = 90d
server.xml: |
  <user username="ops" password="⟦Hod&amp;Brick55⟧" roles="manager"/>

  <sonar.password>⟦hodbrick⟧</sonar.password>

  <Set name="KeyStorePassword">⟦Hod56brick⟧</Set>

  <password>{{ password }}</password>

  <column name="password" type="VARCHAR(68)"/>
sftp.json: |
  {"host": "files", "username": "ops", "password": "⟦Pick[Axe]57⟧"}

  {"web": {"client_id": "shop", "client_secret": "⟦p1ckAx3-58_q⟧"}}

  {"password": "Adgangskode", "resetPassword": "Nulstil"}

  {"name": "password", "in": "query", "default": null}
app.toml: |
  admin-password = "⟦spadework⟧"

  token_lifetime = "12h"
main.tf: |
  environment = [{ name = "DB_PASSWORD", value = "⟦Spade!Work59⟧" }]

  password = "${local.prefix}-${random_id.pw.hex}"
init.sql: |
  CREATE USER report WITH ENCRYPTED PASSWORD '⟦rakehead⟧';

  INSERT INTO accounts (login, passwd, role) VALUES ('ann', '⟦Rake60head⟧', 'admin');

  SELECT password AS "Phrase" FROM accounts;
Reset.vue: |
  <PasswordField @forgot-password="openDialog" :new-password="draft" />

  <input type="password" value="⟦Hoe!Row61⟧">
RUNBOOK.md: |
  The admin password is ⟦Hoe62rows⟧.

  Keep the password in a manager such as KeePass2.

  API_SECRET=changeme
