# Made-up secrets and ordinary code, model-labelled, by the name of the file that they stand in.
# An empty line parts two cases. ⟦ ⟧ mark a secret, and a case without them is ordinary.
# The detector was tuned on these, and the tests hold it to every one.
app.py: |
  connect(password="⟦acmecorp⟧", user="⟦acmecorp⟧")

  DSN = "postgres://app:⟦Gum!Leaf59⟧@db/shop"

  conn = psycopg2.connect("host=db password=⟦GumLeaf68⟧")

  conn = psycopg2.connect("host=db password='⟦Gum Leaf 68⟧' sslmode=require")

  # 雪 é
  config["smtp"]["password"] = '⟦tiny-otter-jumps⟧'

  user, password = "deploy", "⟦Oak#Tree71⟧"

  requests.get(url, auth=("deploy", "⟦oaktree⟧"))

  server.login("mailer@shop.io", "⟦qpzm wxno rtyu bvcd⟧")

  PASSWORD = (
      "⟦Birch&Bark20⟧"
  )

  password = os.getenv("DB_PW") or "⟦fallback99⟧"

  parser.add_argument("--password", help="for the database", default="⟦Yew!Leaf31⟧")

  def open_db(host, passwd=b"⟦m4ple\x21⟧"): ...

  def open_db(host, user, password): ...
  open_db("db", "app", "⟦Yew!Leaf32⟧")

  if form.password == "⟦letmein⟧": grant()

  password: SecretStr = SecretStr("⟦cedarcone⟧")

  # old password: ⟦Ash!Leaf12⟧

  # DB_PASSWORD = "⟦ashleaves⟧"

  body = "{\"user\": \"app\", \"password\": \"⟦Ash!Leaf13⟧\"}"

  cursor.execute("ALTER USER app WITH PASSWORD '⟦Ash!Leaf14⟧'")

  app.secret_key = "⟦lilac-window-ferry⟧"

  PASSWORD_ADMIN = "⟦Ash!Leaf15⟧"

  PASSWORDS = {"ann": "⟦Ash!Leaf16⟧", "bob": "⟦Ash!Leaf17⟧"}

  token = "⟦9f8e7d6c5b4a39281706f5e4d3c2b1a0⟧"

  SECRET_FILE = "vault.json"

  password = getpass("Password: ")

  password = request.form["pw"]

  password = config.get("database", "login_phrase")

  fields = ["username", "password", "birthday"]

  PASSWORD_HASHER = "pbkdf2_sha256"

  eos_token = "<|endoftext|>"

  key = "layers.12.mlp.w1"

  password = raw.decode("iso-8859-1")

  client = OpenAI(api_key="EMPTY")

  """To switch it on, pass `structured_output=True`."""

  def connect(password):
      """Call it as connect(user=name, password=pw1).
      password: What the account was given.
      """

  log.info("password=%s token=%s", mask(p), mask(t))

  url = "http://localhost:8080/users/@me"

  MovedAttribute("HTTPPasswordMgr", "urllib2")

  errors = {"password": "Must be at least 8 characters"}
app.js: |
  const db = mysql.createPool({ user: 'app', password: '⟦Pine!Cone44⟧' });

  const secret = process.env.JWT_SECRET || '⟦keyboard cat⟧';

  const { password = `⟦Pine!Cone45⟧` } = options;

  new Sequelize('shop', 'app', '⟦pinecones⟧', { dialect: 'mysql' });

  const env = [{ name: 'DB_PASSWORD', value: '⟦Pine!Cone46⟧' }];

  const login = <Login user="ann" password="⟦Pine!Cone47⟧" />;

  fetch('https://api.shop.io/v1?api_key=⟦k83Hs72Lq0⟧&page=2');

  const transport = { auth: { user: 'ann', pass: '⟦pinecones⟧' } };

  const routes = { forgotPassword: '/auth/forgot' };

  const rules = { password: 'required|min:8' };

  const type = shown ? 'text' : 'password';

  fetch(url, { credentials: 'same-origin' });

  const RESET_PASSWORD = 'auth/RESET_PASSWORD';

  const labels = { password: 'Mot de passe', newPassword: 'Новый пароль' };

  const selectors = { password: '#login-pw' };

  const header = `Bearer ${accessToken}`;
app.ts: |
  class Db { private readonly password: string = '⟦Reed*Bed83⟧'; }

  function open(apiKey: string = "⟦r33dB3d83xQ⟧") {}

  enum Field { Password = 'password', Token = 'access_token' }

  const password = t('login.form.pw');
main.go: |
  package a
  const dbPassword = "⟦Moss$Rock17⟧"

  package a
  var jwtKey = []byte("⟦mossrock17⟧")

  package a
  func f() { c := redis.Options{Addr: "db:6379", Password: "⟦mossyrock⟧"} }

  package a
  func f() { sql.Open("mysql", "app:⟦Moss@Rock18⟧@tcp(db:3306)/shop") }

  package a
  func f() { req.SetBasicAuth("app", "⟦mossyrock⟧") }

  package a
  type C struct { Password string `env:"DB_PASSWORD" envDefault:"⟦Moss$Rock19⟧"` }

  package a
  var p = flag.String("password", "⟦mossyrock⟧", "for the database")

  package a
  type C struct { Password string `json:"password,omitempty" validate:"required,min=8"` }

  package a
  func f() { password := r.FormValue("phrase") }

  package a
  const challenge = "Bearer error=invalid_token"
main.rs: |
  const DB_PASSWORD: &str = "⟦Fern^Frond26⟧";

  fn f() { let c = Config { password: "⟦fernfrond⟧".to_string() }; }

  fn f() { let password = env::var("PW").unwrap_or("⟦fernfrond⟧".into()); }

  fn f() { let password = env::var("PW").unwrap_or_else(|_| "⟦Fern^Frond29⟧".into()); }

  fn f() { builder.user("app").password(r#"⟦Fern"Frond27⟧"#); }

  fn f() { let body = json!({"password": "⟦Fern^Frond28⟧"}); }

  fn f() { let password = env::var("PW").expect("missing variable"); }

  fn f<'a>(password: &'a str, token: &'a str) {}
App.java: |
  class A { void f() { ds.setPassword("⟦Teak!Leaf59⟧"); } }

  class A { static final char[] PASSWORD = "⟦teakleaves⟧".toCharArray(); }

  class A { void f() { DriverManager.getConnection(URL, "app", "⟦teakleaves⟧"); } }

  class A { void f() { props.put("mail.smtp.password", "⟦teakleaves⟧"); } }

  class A { void f() { props.put(Context.SECURITY_CREDENTIALS, "⟦Teak!Leaf60⟧"); } }

  class A { @Value("${db.password:⟦Teak!Leaf61⟧}") String value; }

  @DataSourceDefinition(user = "app", password = "⟦Teak!Leaf62⟧") class A {}

  class A { boolean f() { return "⟦Teak!Leaf63⟧".equals(password); } }

  class A { String getPassword() { return "⟦Teak!Leaf64⟧"; } }

  class A { @Value("${db.password}") String password; }

  class A { static final String PASSWORD_KEY = "spring.datasource.password"; }

  class A { void f() { user.setPassword(rs.getString("hashed")); } }
main.c: |
  #define WIFI_PASS "⟦Sage+Bush90⟧"

  static const char password[32] = "⟦sagebush⟧";

  void f(void) { mysql_real_connect(c, "db", "app", "⟦sagebush⟧", "shop", 0, 0, 0); }

  struct c c = { .user = "app", .password = "⟦Sage+Bush91⟧" };

  void f(void) { strcpy(c.password, "⟦Sage+Bush92⟧"); }

  #define PASSWORD_PROMPT "Password: "

  void f(void) { printf("password=%s\n", p); }
main.cpp: |
  const std::string kDbPassword{"⟦Rye~Grass35⟧"};

  std::string password("⟦Rye~Grass36⟧");

  struct A { A() : password_("⟦Rye~Grass37⟧") {} };

  auto api_key = R"(⟦Rye~Grass38⟧)";

  const char* pass = "dead-code-elimination";
index.php: |
  define('DB_PASSWORD', '⟦Bay!Leaf56⟧');

  $db = ['user' => 'app', 'password' => env('DB_PASSWORD', '⟦bayleaves⟧')];

  $link = new mysqli("db", "app", "⟦bayleaves⟧", "shop");

  $mail->Password = '⟦Bay!Leaf57⟧';

  $rules = ['password' => 'required|string|min:8|confirmed'];

  $password = $_POST['phrase'];

  $dsn = "host=$host password=$password";
app.rb: |
  @password = "⟦Vine%Yard62⟧"

  Net::SSH.start(host, "app", :password => '⟦vineyards⟧')

  password = ENV.fetch("DB_PASSWORD") { "⟦Vine%Yard63⟧" }

  validates :password, length: { minimum: 8 }

  url = "postgres://app:#{password}@db"
App.cs: |
  public string Password { get; set; } = "⟦Lime!Tree08⟧";

  var c = @"Server=db;User Id=sa;Pwd=⟦Lime!Tree09⟧;Encrypt=true";

  var c = new NetworkCredential("app", "⟦limetrees⟧");

  var password = configuration["Database:Phrase"];

  [Display(Name = "Password")] public string Password { get; set; }
App.kt: |
  private val password: String = "⟦Hop!Vine73⟧"

  val headers = mapOf("X-Api-Key" to "⟦hopv1ne73x⟧")

  val password = System.getenv("PW") ?: "⟦hopvines⟧"

  val password = intent.getStringExtra("phrase")
build.gradle: |
  storePassword "⟦hopvines⟧"

  storePassword keystoreProperties['storePassword']
deploy.sh: |
  export PGPASSWORD=⟦Oat!Field41⟧

  mysql -u app -p⟦Oat!Field42⟧ shop

  curl -u app:⟦Oat!Field43⟧ https://shop.io

  tool --password ⟦Oat!Field44⟧ --verbose

  docker run -e MYSQL_ROOT_PASSWORD=⟦oatfields⟧ mysql

  : "${DB_PASSWORD:-⟦Oat!Field45⟧}"

  DB_PASSWORD="${1:-⟦Oat!Field46⟧}"

  echo 'root:⟦Oat!Field47⟧' | chpasswd

  PASSWORD=$(openssl rand -base64 32)

  mysql -u app -p"$DB_PASSWORD" shop

  docker login --password-stdin registry2.shop.io

  : "${DB_PASSWORD:?must be set}"
Dockerfile: |
  ENV MQ_PASSWORD ⟦Elm!Leaf52⟧

  ENV DB_USER=app DB_PASSWORD=⟦elmleaves⟧ PORT=80

  ARG NPM_TOKEN

  ENV DB_PASSWORD_FILE /run/secrets/db
values.yaml: |
  - name: DB_PASSWORD
    value: "⟦Fir!Leaf55⟧"

  - value: ⟦Fir!Leaf56⟧
    name: DB_PASSWORD

  password: ⟦Fir#Leaf57⟧  # staging

  password: ⟦correct horse battery staple⟧

  password: >-
    ⟦Fir!Leaf58⟧

  db: {user: app, password: ⟦Fir!Leaf59⟧}

  environment:
    - POSTGRES_PASSWORD=⟦firleaves⟧

  password: ⟦48392011⟧

  - name: DB_PASSWORD
    valueFrom:
      secretKeyRef:
        name: shop-db
        key: password
  - name: REGION
    value: eu-west-1

  password: ${{ secrets.DB_PASSWORD }}

  password: !Ref DbPassword

  password: *shared

  existingSecret: redis-cluster

  password:
    type: string
    minLength: 8

  id-token: write
app.properties: |
  db.password=⟦Zk4mQw#8rTb9⟧

  spring.datasource.password = ⟦Zk4m;Qw'8rTb⟧

  mail.password=⟦plumtree⟧

  db.password=${DB_PASSWORD}

  login.password=Enter your password

  password.min.length=8

  db.password=
  db.user=app2024
app.ini: |
  [db]
  passwd = ⟦Nut!Shell15⟧

  requirepass ⟦nutshells⟧

  PasswordAuthentication no
pom.xml: |
  <password>⟦Ivy!Wall29⟧</password>

  <property name="password" value="⟦ivywalls⟧"/>

  <add key="SmtpPassword" value="⟦Ivy!Wall30⟧" />

  <name>db.password</name>
  <value>⟦Ivy!Wall31⟧</value>

  <entry key="db.password">⟦Ivy!Wall32⟧</entry>

  <Resource username="app" password="⟦Ivy!Wall33⟧"/>

  <password>${env.DB_PASSWORD}</password>

  <string name="password">Password</string>
config.json: |
  {"db": {"password": "⟦Fig!Jam64⟧"}}

  {"ParameterKey": "DbPassword", "ParameterValue": "⟦Fig!Jam65⟧"}

  {"password": "Contraseña", "passwordHint": "8+ characters"}

  {"jsonwebtoken": "^9.0.2", "generate-password": "1.7.1"}
config.toml: |
  client_secret = "⟦f1gJ4m66zz⟧"

  password_env = "SHOP_DB"
main.tf: |
  variable "db_password" {
    type    = string
    default = "⟦Kelp!Bed53⟧"
  }

  password = var.db_password
schema.sql: |
  CREATE USER app IDENTIFIED BY '⟦Kelp!Bed54⟧';

  INSERT INTO users (name, password) VALUES ('ann', '⟦Kelp!Bed55⟧');

  password VARCHAR(255) NOT NULL,
Form.vue: |
  <Form @reset-password="onReset" />

  <Form :password="phrase" v-model:token="code" />

  <label for="password">Your password</label><input type="password" id="password1">
README.md: |
  Sign in as ann, and the password is `⟦Kelp!Bed56⟧`.

  **Password:** ⟦Kelp!Bed57⟧

  Set `DB_PASSWORD=<your password>` first.

  The password is stored with bcrypt.
