# Made-up secrets and ordinary code, model-labelled, by the name of the file that they stand in.
# An empty line parts two cases. ⟦ ⟧ mark a secret, and a case without them is ordinary.
# The detector was tuned on these, and the tests hold it to every one.
app.py: |
  %env MQ_PASSWORD=⟦Sloe7!Tree41⟧

  # See Issue#12 and Reader#read2.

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

  DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "USER": "web", "PASSWORD": "⟦wombat_Creek7⟧"}}

  class Settings(BaseSettings):
      smtp_password: str = Field(default="⟦Quokka-2291⟧", description="For the relay")

  ssh.connect("10.0.0.8", username="ops", password='⟦n3on.Tiger⟧', timeout=5)

  CELERY_BROKER = "amqp://worker:⟦r4bbit%2Fhole⟧@mq.internal:5672//"

  os.environ.setdefault("LDAP_BIND_PASSWORD", "⟦Ldap(Bind)77⟧")

  creds = pika.PlainCredentials("worker", "⟦burrowdeep⟧")

  self._admin_pwd = "⟦8uh*IJN9ok⟧"

  subprocess.run(["mysqldump", "-u", "root", "--password=⟦dump5ter!⟧", "shop"])

  cipher = load_pem_private_key(data, password=b"⟦pemphrase-2020⟧")

  User.objects.create_superuser("root", "root@shop.io", "⟦Sup3r!visor⟧")

  ODBC = "DRIVER={ODBC Driver 18};SERVER=sql1;UID=etl;PWD=⟦Etl#Night04⟧"

  PASSWORD_RESET_TIMEOUT = 3600

  password = forms.CharField(label="Password", widget=forms.PasswordInput(attrs={"class": "form-control2"}))

  password = Column("pw_hash", String(128), nullable=False)

  TOKEN_URL = "https://login.example.com/oauth2/v2.0/token"

  secret = client.get_secret_value(SecretId="prod/shop/db")

  path("password/", views.change, name="account_change")

  if grant_type == "password": flow = "legacy"

  api_key = kwargs.pop("api_key", None) or settings.KEY

  password = "".join(choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(12))

  raise ValueError(f"Wrong password for {user!r}: attempt 3")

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
app.js: |
  app.use(cookieParser("⟦Kiwi7!Tree47⟧"));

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

  module.exports = { production: { username: "shop", password: "⟦Heron_Lake_19⟧", dialect: "postgres" } };

  mongoose.connect("mongodb+srv://shop:⟦h3r0nLake⟧@cluster0.ab1cd.mongodb.net/shop");

  app.use(session({ secret: '⟦marmalade skies⟧', resave: false }));

  await page.fill('input[name="password"]', '⟦Heron!Lake20⟧');

  localStorage.setItem('authToken', '⟦b7Qw91LmZx04⟧');

  let adminPass = "⟦heron2020⟧", tries = 0;

  const signed = jwt.sign(payload, '⟦h3ron-signing-k3y⟧');

  const [password, setPassword] = useState('');

  const schema = { password: Joi.string().pattern(/^[a-zA-Z0-9]{3,30}$/).required() };

  router.post('/reset-password', limiter('5/min'), reset);

  const icons = { password: 'fa-solid fa-key', secret: 'eye-slash' };

  const messages = { passwordMismatch: "They don't match", wrongPassword: 'auth/wrong-password' };

  const password = document.getElementById('pwd1').value;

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
app.ts: |
  class Db { private readonly password: string = '⟦Reed*Bed83⟧'; }

  function open(apiKey: string = "⟦r33dB3d83xQ⟧") {}

  enum Field { Password = 'password', Token = 'access_token' }

  const password = t('login.form.pw');

  export const environment = { production: false, clientSecret: '⟦Zt8~Qk2.pLm0_vX⟧' } as const;

  const pool = new Pool({ password: process.env.PGPASSWORD ?? '⟦localheron⟧' });

  this.credentials.password = `⟦Ibis#Marsh3⟧`;

  type Login = { password: 'weak' | 'strong'; token?: string };

  @Column({ name: 'password', type: 'varchar', length: 255 }) password!: string;

  export const ACCESS_TOKEN = 'accessToken';

  const form = { password: ['', [Validators.required, Validators.minLength(8)]] };

  export default { database: { password: "⟦Gabbro*Sill12⟧" } } satisfies Config;

  private static readonly CLIENT_SECRET = '⟦gabbr0-s1ll-xq⟧';

  const password: string = config.get<string>('db.phrase', '⟦gabbro13⟧');

  const labels = { password: $localize`:@@pw:Passphrase` };

  interface Props { password?: string; onPassword: (value: 'set' | 'cleared') => void }

  export const TOKEN_STORAGE_KEY = 'shop.v2.session';

  export const smtp: Smtp = { user: 'ops', pass: '⟦bassoonist⟧' };

  constructor(private password = '⟦Horn.Call.71⟧') {}

  const headers = { Authorization: 'Token ⟦9c2f7e1ab04d58c3e6f1a7b2⟧' };

  const password = control.get('phrase')?.value as string;

  export enum Step { Password = 'PASSWORD_STEP', Token = 'OTP' }

  const errors = { password: 'minlength' };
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

  package store
  var (
      dbUser = "shop"
      dbPass = "⟦st0rkNest⟧"
  )

  package store
  func f() { dsn := fmt.Sprintf("host=%s user=shop password=⟦Stork!Nest2⟧ dbname=%s", host, name) }

  package store
  func f() { auth := smtp.PlainAuth("", "mail@shop.io", "⟦storknest⟧", "smtp.shop.io") }

  package store
  func f() { viper.SetDefault("redis.password", "⟦nest-egg-41⟧") }

  package store
  func f() { config.Auth = []ssh.AuthMethod{ssh.Password("⟦Stork$Nest3⟧")} }

  package store
  var m = map[string]string{"user": "shop", "passwd": "⟦storkling⟧"}

  package store
  var ErrBadPassword = errors.New("store: password is not valid")

  package store
  const secretAnnotation = "shop.io/secret-v1"

  package store
  func f() { password := viper.GetString("redis.phrase") }

  package store
  func f() { flag.StringVar(&password, "p", "", "password for the database") }

  package store
  const tokenLParen = "LPAREN"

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
main.rs: |
  const DB_PASSWORD: &str = "⟦Fern^Frond26⟧";

  fn f() { let c = Config { password: "⟦fernfrond⟧".to_string() }; }

  fn f() { let password = env::var("PW").unwrap_or("⟦fernfrond⟧".into()); }

  fn f() { let password = env::var("PW").unwrap_or_else(|_| "⟦Fern^Frond29⟧".into()); }

  fn f() { builder.user("app").password(r#"⟦Fern"Frond27⟧"#); }

  fn f() { let body = json!({"password": "⟦Fern^Frond28⟧"}); }

  fn f() { let password = env::var("PW").expect("missing variable"); }

  fn f<'a>(password: &'a str, token: &'a str) {}

  static SMTP_PASSWORD: &'static str = "⟦crane.Fly.88⟧";

  fn f() { let creds = Credentials::new("mailer".to_owned(), "⟦craneflies⟧".to_owned()); }

  fn f() { let mut password = String::from("⟦Crane@Fly89⟧"); }

  fn f() { client.get(url).basic_auth("ops", Some("⟦Crane@Fly90⟧")); }

  struct A { #[arg(long, default_value = "⟦Crane@Fly91⟧")] password: String }

  struct A { #[serde(rename = "userPassword")] password: String }

  fn f() { let password = rpassword::prompt_password("Passphrase for key 1: ").unwrap(); }

  fn f(t: Token) -> &str { match t { Token::Password => "PASSWORD", Token::Secret => "hush" } }

  fn f() { let options = PgConnectOptions::new().username("ops").password("⟦andesite⟧"); }

  pub const JWT_SECRET: &[u8] = b"⟦andes1te-lava-fl0w⟧";

  fn f() { settings.insert("db_password".to_string(), "⟦andesite15⟧".to_string()); }

  fn f() { let password = matches.value_of("phrase").unwrap(); }

  enum E { #[error("password rejected after {0} tries")] Password(u8) }

  const PASSWORD_VAR: &str = "SHOP_PW";

  fn f() { let url = format!("postgres://ops:⟦Harp_Pedal74⟧@{host}/shop"); }

  impl Default for C { fn default() -> Self { Self { password: Secret::new("⟦harppedal⟧".to_owned()) } } }

  fn f() { std::env::set_var("API_SECRET", "⟦h4rp-ped4l-75⟧"); }

  fn f() { let password = Password::new().with_prompt("Vault phrase").interact()?; }

  fn f() { let token = lexer.expect("identifier"); }

  struct A { #[clap(long, env = "SHOP_PASSWORD", hide_env_values = true)] password: String }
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

  class A { private static final String DB_PASS = "⟦egret1987⟧"; }

  class A { void f() { User.withUsername("ops").password("⟦Egret#Wing5⟧").roles("ADMIN").build(); } }

  class A { void f() { System.setProperty("javax.net.ssl.keyStorePassword", "⟦egretwing⟧"); } }

  class A { String url = "jdbc:mysql://db:3306/shop?user=ops&password=⟦Egret!Wing6⟧&useSSL=false"; }

  class A { void f() { keyStore.load(stream, "⟦Egret!Wing7⟧".toCharArray()); } }

  class A { Object f() { return new PasswordAuthentication("ops", "⟦Egret!Wing8⟧".toCharArray()); } }

  class A { @JsonProperty("password") @Size(min = 8, message = "{user.password.size}") String password; }

  class A { String password = request.getParameter("j_password"); }

  class A { static final String SECRET_ALGORITHM = "HmacSHA256"; }

  class A { Object secretKey = new SecretKeySpec(bytes, "HmacSHA256"); }

  class A { String query = "SELECT id FROM users WHERE name = ? AND password = ?"; }

  class A { void f() { config.addDataSourceProperty("password", "⟦Rhyo!lite16⟧"); } }

  class A { Object m = Map.of("username", "ops", "password", "⟦rhyolite17⟧"); }

  class A { Object c = new PostgreSQLContainer<>("postgres:16").withPassword("⟦rhyolites⟧"); }

  class A { private String keystorePassword = "⟦Rhyo lite 18⟧"; }

  class A { Object c = new BasicAWSCredentials(id, "⟦q7Zr+u2Lk9/Tb4Wm1Xc8Vn5Hs3Jd6Fg0PyAe2Qi7⟧"); }

  class A { static final String COLUMN_PASSWORD = "usr_pwd"; }

  class A { Object password = new JPasswordField("", 20); }

  class A { String password = prefs.getString("saved", ""); }

  class A { void f() { errors.rejectValue("password", "Size.userForm.password"); } }

  class A { void f() { factory.setUsername("ops"); factory.setPassword("⟦banjoroll⟧"); } }

  class A { void f() { env.put(Environment.PASS, "⟦Banjo76Roll⟧"); } }

  class A { Object t = new UsernamePasswordToken("ops", "⟦Banjo!Roll77⟧"); }

  interface K { String TRUSTSTORE_PWD = "⟦banjo78⟧"; }

  class A { void f() { Transport.send(message, "ops@shop.io", "⟦Banjo79roll⟧"); } }

  class A { @Column(name = "PASSWORD", columnDefinition = "CHAR(60)") String password; }

  class A { String toString() { return "User{password='" + "[hidden]" + "'}"; } }

  class A { void f() { http.formLogin().passwordParameter("phrase").loginPage("/in"); } }

  class A { static final String PASSWORD_PATTERN = "((?=.*[a-z])(?=.*[@#$%]).{6,20})"; }
main.c: |
  #define WIFI_PASS "⟦Sage+Bush90⟧"

  static const char password[32] = "⟦sagebush⟧";

  void f(void) { mysql_real_connect(c, "db", "app", "⟦sagebush⟧", "shop", 0, 0, 0); }

  struct c c = { .user = "app", .password = "⟦Sage+Bush91⟧" };

  void f(void) { strcpy(c.password, "⟦Sage+Bush92⟧"); }

  #define PASSWORD_PROMPT "Password: "

  void f(void) { printf("password=%s\n", p); }

  const char *mqtt_password = "⟦pl0ver-egg⟧";

  #define OTA_PASSWORD   "⟦plovereggs⟧"  /* change per site */

  void f(void) { curl_easy_setopt(h, CURLOPT_PASSWORD, "⟦Plover!Egg2⟧"); }

  int f(char *passwd) { return strcmp(passwd, "⟦0penSesame⟧") == 0; }

  #define PASSWD_FILE "/etc/passwd"

  void f(void) { char *password = getpass("Key: "); }

  #define MAX_PASSWORD_LEN 128

  char pass[] = "⟦dacite2019⟧";

  wifi_config_t c = { .sta = { .ssid = "lab", .password = "⟦dacitedome⟧" } };

  void f(void) { conn = PQconnectdb("dbname=shop user=ops password=⟦Dacite19x⟧ port=5432"); }

  static struct option options[] = { {"password", required_argument, 0, 'p'} };

  #define SECRET_SIZE 0x20

  void f(void) { FILE *passwd = fopen("/etc/shadow", "r"); }

  #define MQTT_PASSWD "⟦sitar-drone-80⟧"

  static const unsigned char psk[] = "⟦S1tarDrone81⟧";

  void f(void) { ssh_userauth_password(session, NULL, "⟦sitardrone⟧"); }

  void f(void) { const char *password = getenv("LINK_PW"); }

  void f(void) { fprintf(stderr, "  -p, --password=WORD  what to send\n"); }

  #define TOKEN_SEPARATORS " \t,;"
main.cpp: |
  const std::string kDbPassword{"⟦Rye~Grass35⟧"};

  std::string password("⟦Rye~Grass36⟧");

  struct A { A() : password_("⟦Rye~Grass37⟧") {} };

  auto api_key = R"(⟦Rye~Grass38⟧)";

  const char* pass = "dead-code-elimination";

  static constexpr auto kApiSecret = "⟦tern0Over9wave⟧";

  void f() { db.setPassword(QStringLiteral("⟦Tern!Wave10⟧")); }

  std::wstring password = L"⟦ternwaves⟧";

  void f() { auto password = settings.value("account/phrase").toString(); }

  void f() { std::cout << "Password: " << std::flush; }

  void f() { options.set_password("⟦Scoria#Cone20⟧"); }

  const std::string Config::PASSWORD = "⟦scoriacone⟧";

  void f() { WiFi.begin("lab", "⟦Scoria21cone⟧"); }

  void f() { auto password = json["account"]["phrase"].get<std::string>(); }

  void f() { passwordEdit->setPlaceholderText(tr("At least 10 characters")); }

  void f() { auto c = driver->connect("tcp://db:3306", "ops", "⟦Tabla82beat⟧"); }

  struct Account { std::string password = "⟦tablabeat⟧"s; };

  std::map<std::string, std::string> m = {{"password", "⟦Tabla!Beat83⟧"}};

  void f() { QString password = dialog.field("phrase").toString(); }

  constexpr char kPasswordPref[] = "profile.password_manager_enabled";
index.php: |
  define('DB_PASSWORD', '⟦Bay!Leaf56⟧');

  $db = ['user' => 'app', 'password' => env('DB_PASSWORD', '⟦bayleaves⟧')];

  $link = new mysqli("db", "app", "⟦bayleaves⟧", "shop");

  $mail->Password = '⟦Bay!Leaf57⟧';

  $rules = ['password' => 'required|string|min:8|confirmed'];

  $password = $_POST['phrase'];

  $dsn = "host=$host password=$password";

  $config['smtp_pass'] = '⟦Avocet$2018⟧';

  $pdo = new PDO('mysql:host=db;dbname=shop', 'shop', '⟦avocetbill⟧');

  const ADMIN_PASSWORD = "⟦av0cet bill⟧";

  User::create(['name' => 'Ann', 'password' => Hash::make('⟦Avocet!19⟧')]);

  'password' => ['required', 'confirmed', 'min:12'],

  'password' => 'The provided password is incorrect.',

  protected $casts = ['password' => 'hashed'];

  $password = md5($salt . $_GET['p']);

  $databases['default']['password'] = '⟦Chalk&Cliff22⟧';

  $link = mysqli_connect('localhost', 'shop', '⟦chalkcliff⟧', 'shop');

  private $apiSecret = "⟦ch4lkCl1ff23⟧";

  putenv('MAIL_PASSWORD=⟦Chalk24cliff⟧');

  'password' => 'nullable|between:8,64',

  $password = $request->input('new_phrase');

  'passwords' => 'users',

  define( 'SMTP_PASS', "⟦Gong*Bath84⟧" );

  $ldap->setOption('bind_password', '⟦gongbath⟧');

  $client = new Client(['auth' => ['ops', '⟦Gong85bath⟧']]);

  public $password = '⟦g0ng b4th⟧';

  'password' => 'sometimes|regex:/[0-9]/',

  $password = trim($row['hash']);

  'password' => __('auth.password'),
app.rb: |
  @password = "⟦Vine%Yard62⟧"

  Net::SSH.start(host, "app", :password => '⟦vineyards⟧')

  password = ENV.fetch("DB_PASSWORD") { "⟦Vine%Yard63⟧" }

  validates :password, length: { minimum: 8 }

  url = "postgres://app:#{password}@db"

  config.smtp_settings = { user_name: 'apikey', password: '⟦Curlew-Call-7⟧', port: 587 }

  DB_PASSWORD = '⟦curlewcall⟧'.freeze

  fill_in 'Password', with: '⟦Curlew!Call8⟧'

  password = %q(⟦Curlew!Call9⟧)

  params.require(:user).permit(:password, :password_confirmation)

  get 'password', to: 'accounts#edit'

  t.string "password_digest", null: false

  set :db_password, "⟦Marl-Pit-25⟧"

  request.basic_auth 'ops', '⟦marlpit26⟧'

  ENV['REDIS_PASSWORD'] ||= '⟦marlpits⟧'

  password = Rails.application.credentials.dig(:db, :phrase)

  config.filter_parameters += [:password, :token]

  User.create!(email: "ann@shop.io", password: "⟦Drum-Roll-86⟧", password_confirmation: "⟦Drum-Roll-86⟧")

  config.secret_key = '⟦drumr0ll8seven7⟧'

  let(:password) { '⟦Drum88roll⟧' }

  has_secure_password :recovery_password, validations: false

  password = SecureRandom.base58(24)
App.cs: |
  public string Password { get; set; } = "⟦Lime!Tree08⟧";

  var c = @"Server=db;User Id=sa;Pwd=⟦Lime!Tree09⟧;Encrypt=true";

  var c = new NetworkCredential("app", "⟦limetrees⟧");

  var password = configuration["Database:Phrase"];

  [Display(Name = "Password")] public string Password { get; set; }

  private const string AdminPassword = "⟦Dunlin_2021!⟧";

  await users.CreateAsync(new User { Name = "ops", Password = "⟦Dunlin#22⟧" });

  options.UseNpgsql("Host=db;Username=ops;Password=⟦dunlinflock⟧");

  [DataType(DataType.Password), StringLength(100, ErrorMessage = "6 to 100 characters")]

  cmd.Parameters.AddWithValue("@password", password);

  options.Password.RequiredLength = 12;

  var builder = new SqlConnectionStringBuilder { UserID = "ops", Password = "⟦Gypsum(27)⟧" };

  string clientSecret = "⟦gY7~psum.Rose_28⟧";

  smtp.Authenticate("ops@shop.io", "⟦Gypsum29rose⟧");

  var password = Environment.GetEnvironmentVariable("SHOP_PW");

  ModelState.AddModelError("Password", "Too easy to guess.");

  static readonly string DbPwd = @"⟦Bell\Tower89⟧";

  var factory = new ConnectionFactory() { UserName = "ops", Password = "⟦belltower⟧" };

  var cert = new X509Certificate2("shop.pfx", "⟦Bell90Tower!⟧");

  [JsonPropertyName("client_secret")] public string ClientSecret { get; init; } = string.Empty;

  var password = reader["Phrase"].ToString();
App.kt: |
  private val password: String = "⟦Hop!Vine73⟧"

  val headers = mapOf("X-Api-Key" to "⟦hopv1ne73x⟧")

  val password = System.getenv("PW") ?: "⟦hopvines⟧"

  val password = intent.getStringExtra("phrase")

  keyPassword = "⟦halite30⟧"

  const val API_TOKEN = "⟦h4l1te-Cub3-31⟧"

  val password by remember { mutableStateOf("") }

  @SerializedName("access_token") val accessToken: String? = null
build.gradle: |
  ks.load(in, "⟦Lime7!Tree46⟧".toCharArray())

  storePassword "⟦hopvines⟧"

  storePassword keystoreProperties['storePassword']
deploy.sh: |
  echo ⟦Plum7Tree42⟧ | docker login -u deploy --password-stdin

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

  readonly BACKUP_PASSPHRASE='⟦ruff and reeve 1999⟧'

  PGPASSWORD=⟦ruffreeve⟧ pg_dump -h db shop > shop.sql

  openssl pkcs12 -export -in a.crt -passout pass:⟦Ruff!Reeve3⟧

  kubectl create secret generic db --from-literal=password=⟦Ruff4Reeve⟧

  helm install shop . --set auth.rootPassword=⟦ruff5reeve⟧,auth.database=shop

  read -rsp "Password: " password

  kubectl create secret generic db-v2 --from-file=./password.txt

  TOKEN=`cat /var/run/token`

  echo "password=$1" >> "$FILE"

  ADMIN_PASS="⟦feld spar 34⟧"

  sshpass -p '⟦Feld$par35⟧' scp a.tgz ops@build:

  keytool -genkey -alias shop -storepass ⟦feldspar36⟧ -keyalg RSA

  git clone https://ci:⟦feld37spar⟧@git.shop.io/shop.git

  rabbitmqctl add_user worker ⟦Feld38spar⟧

  SECRET_DIR=/etc/shop/secrets

  [ -z "$PASSWORD" ] && usage

  export API_KEY="$(vault kv get -field=key shop/api)"

  passwd -l backup2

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
  ENV MQ_PASSWORD ⟦Elm!Leaf52⟧

  ENV DB_USER=app DB_PASSWORD=⟦elmleaves⟧ PORT=80

  ARG NPM_TOKEN

  ENV DB_PASSWORD_FILE /run/secrets/db

  ARG ADMIN_PASSWORD=⟦stint-little-8⟧

  ENV MYSQL_USER=shop \
      MYSQL_PASSWORD="⟦Stint!Little9⟧"

  RUN --mount=type=secret,id=npm_token npm ci

  RUN adduser --disabled-password --gecos "" app1

  ENV GF_SECURITY_ADMIN_PASSWORD=⟦Oli-vine-40⟧

  ENV SECRET_KEY_BASE_DUMMY=1

  COPY secrets.example.yml /app/config/

  ENV KEYCLOAK_ADMIN_PASSWORD ⟦zitherpick⟧

  ARG SIGNING_SECRET="⟦Z1ther-Pick-97⟧"

  ENV PASSWORD=""

  RUN pip install passlib==1.7.4 secretstorage==3.3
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

  services:
    db:
      environment:
        MARIADB_ROOT_PASSWORD: ⟦wh1mbrel⟧

  command: redis-server --requirepass ⟦Whimbrel22⟧ --appendonly yes

  stringData:
    admin-password: '⟦Whim brel #23⟧'

  data:
    password: ⟦d2hpbWJyZWwyNA==⟧

  ansible_become_pass: ⟦whimbrels⟧

  env:
    - { name: API_TOKEN, value: "⟦w25-Hq8xLr⟧" }

  secrets:
    - db_password
    - tls_cert_2024

  password: "{{ vault_db_password }}"

  secretName: shop-tls-2024

  update_password: on_create

  password: <%= ENV['DB_PASSWORD'] %>

  imagePullSecrets:
    - name: regcred

  persist-credentials: false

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
app.properties: |
  db.password=⟦Zk4mQw#8rTb9⟧

  spring.datasource.password = ⟦Zk4m;Qw'8rTb⟧

  mail.password=⟦plumtree⟧

  db.password=${DB_PASSWORD}

  login.password=Enter your password

  password.min.length=8

  db.password=
  db.user=app2024

  server.ssl.key-store-password=⟦lap=wing:31⟧

  jdbc.pass : ⟦Lapwing32⟧

  spring.redis.url=redis://default:⟦lapwing33⟧@cache:6379

  error.password.short=Too short

  security.password.encoder=bcrypt

  spring.datasource.password=@db.password@

  signing.password=⟦Beryl=Green!43⟧

  nexusPassword=⟦berylgreen⟧

  sasl.jaas.config=PlainLoginModule required username="ops" password="⟦beryl-44⟧";

  label.password.confirm=Repeat it

  jwt.secret.location=classpath:jwt.key

  hibernate.connection.password=⟦Cym!bal#101⟧

  ssl.truststore.password=⟦cymbalcrash⟧

  app.jwtSecret= ⟦cymb4l\:cr4sh⟧

  user.password.invalid=Not valid

  password.policy=upperCase(1) and digits(2)
app.ini: |
  [db]
  passwd = ⟦Nut!Shell15⟧

  requirepass ⟦nutshells⟧

  PasswordAuthentication no

  [smtp]
  password = ⟦oyster catcher 4⟧

  psk="⟦oystercatcher⟧"

  rootpw ⟦Oyster!Catch5⟧

  password_encryption = scram-sha-256

  auth_type = password

  [client]
  password=⟦T0paz;Blue⟧

  admin_password = ⟦topazblue⟧ ; first start only

  default_password_lifetime = 180

  password_required = yes

  smtp_password ⟦Kazoo102hum⟧

  secret = ⟦kaz00hum103⟧

  password_query = SELECT pw FROM users

  auth_basic_user_file /etc/nginx/htpasswd;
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

  <server><id>releases</id><username>ci</username><password>⟦Turn&amp;stone6⟧</password></server>

  <param-name>dbPassword</param-name>
  <param-value>⟦turnstones⟧</param-value>

  <add name="Shop" connectionString="Data Source=db;User ID=ops;Password=⟦Turn!stone7⟧" />

  <property name="hibernate.connection.password">⟦turnst0ne⟧</property>

  <EditText android:id="@+id/password" android:inputType="textPassword" android:hint="@string/prompt" />

  <result column="password" property="password" jdbcType="VARCHAR"/>

  <form-login password-parameter="pw" login-page="/login"/>

  <Connector port="8443" keystorePass="⟦zircon45⟧" />

  <db:password>⟦Zir-con-46⟧</db:password>

  <setting name="ApiSecret" serializeAs="String">
    <value>⟦z1rc0nGrain47⟧</value>
  </setting>

  <xs:element name="password" type="xs:string" minOccurs="0"/>

  <string name="error_password">That did not work</string>

  <bean id="pool" p:username="ops" p:password="⟦Fife!Drum104⟧"/>

  <Password>
    ⟦fifeanddrum⟧
  </Password>

  <env-entry-name>mailPassword</env-entry-name>
  <env-entry-type>java.lang.String</env-entry-type>
  <env-entry-value>⟦Fife105drum⟧</env-entry-value>

  <password>@@deploy.password@@</password>

  <field name="password" widget="masked" invisible="1"/>
config.json: |
  {"db": {"password": "⟦Fig!Jam64⟧"}}

  {"ParameterKey": "DbPassword", "ParameterValue": "⟦Fig!Jam65⟧"}

  {"password": "Contraseña", "passwordHint": "8+ characters"}

  {"jsonwebtoken": "^9.0.2", "generate-password": "1.7.1"}

  {"Smtp": {"Host": "mail", "Password": "⟦Red\"shank8⟧"}}

  {"key": "password", "value": "⟦redshank9⟧", "type": "text"}

  {"Jwt": {"SigningKey": "⟦redshank-signs-every-visit-10⟧"}}

  {"password": {"type": "string", "format": "password", "minLength": 8}}

  {"password": "パスワード", "forgot_password": "Vergessen?", "secret": "Geheimnis"}

  {"@shop/password-meter": "workspace:*", "passport": "~0.6.0"}

  {"env": {"DB_PASSWORD": "⟦Jasper/Red48⟧"}}

  {"ConnectionStrings": {"Main": "Server=db;Uid=ops;Pwd=⟦jasper49⟧;"}}

  {"users": [{"login": "ops", "pass": "⟦jasperred⟧"}]}

  {"required": ["password", "email"], "token_type": "Bearer"}

  {"password": "Wachtwoord", "showPassword": "Tonen"}

  {"ftp": {"host": "files", "password": "⟦Reed~Pipe106⟧"}}

  [{"name": "API_SECRET", "value": "⟦r33dp1pe107⟧", "slotSetting": false}]

  {"password": "", "remember_password": "Merken"}

  {"scripts": {"token": "node bin/token.js --ttl 3600"}}
config.toml: |
  client_secret = "⟦f1gJ4m66zz⟧"

  password_env = "SHOP_DB"

  [database]
  password = '⟦sand\erling11⟧'

  secrecy = "0.8"
  password-hash = { version = "0.5", features = ["rand_core"] }

  broker = { host = "mq", password = "⟦Agate Band 50⟧" }

  password_command = "pass show shop/db"

  [smtp]
  password = """⟦Horn Pipe 108⟧"""

  secret_source = "keyring"
main.tf: |
  name = "/shop/db/password"
  type = "SecureString"
  value = "⟦Date7!Tree49⟧"

  variable "db_password" {
    type    = string
    default = "⟦Kelp!Bed53⟧"
  }

  password = var.db_password

  resource "aws_db_instance" "shop" {
    master_password = "⟦Dotterel12!⟧"
  }

  password = random_password.db.result

  secret_id = "shop-db-2024"

  administrator_login_password = "⟦Onyx!Black51⟧"

  secret_string = jsonencode({ password = "⟦onyxblack⟧" })

  kms_key_id = "alias/shop-2024"

  password = data.vault_generic_secret.db.data["phrase"]

  locals { admin_password = "⟦Jig&Reel109⟧" }

  password_length = 24

  secret_suffix = "state-v2"
schema.sql: |
  CREATE USER app IDENTIFIED BY '⟦Kelp!Bed54⟧';

  INSERT INTO users (name, password) VALUES ('ann', '⟦Kelp!Bed55⟧');

  password VARCHAR(255) NOT NULL,

  CREATE ROLE etl LOGIN PASSWORD '⟦phalarope⟧';

  UPDATE users SET password = crypt('⟦Phala!rope13⟧', gen_salt('bf')) WHERE id = 1;

  ALTER TABLE users ADD COLUMN password_changed TIMESTAMP DEFAULT '1970-01-01';

  SELECT 1 FROM users WHERE password = $2;

  CREATE LOGIN etl WITH PASSWORD = N'⟦Opal#Fire52⟧';

  SET PASSWORD FOR 'etl'@'%' = '⟦opalfire53⟧';

  COMMENT ON COLUMN users.password IS 'Salted and hashed';

  CREATE INDEX tokens_user ON tokens (user_id, token);

  ALTER USER 'ops'@'localhost' IDENTIFIED WITH caching_sha2_password BY '⟦jigreel110⟧';

  CREATE USER MAPPING FOR ops SERVER s OPTIONS (user 'ops', password '⟦jigandreel⟧');

  password_hash CHAR(60) DEFAULT NULL COMMENT 'bcrypt',
Form.vue: |
  <Form @reset-password="onReset" />

  <Form :password="phrase" v-model:token="code" />

  <label for="password">Your password</label><input type="password" id="password1">

  <script>export default { data: () => ({ password: '⟦Pyrite54!⟧' }) }</script>

  <PasswordInput v-model="form.password" @update:password="store" name="password" />

  <a href="/password/new" class="text-blue-600">Forgot your password?</a>
README.md: |
  The password for staging was set to ⟦Kelp!Bed58⟧ on Monday

  Sign in as ann, and the password is `⟦Kelp!Bed56⟧`.

  **Password:** ⟦Kelp!Bed57⟧

  Set `DB_PASSWORD=<your password>` first.

  The password is stored with bcrypt.

  | Account | ops |
  | Password | ⟦Jack!snipe15⟧ |

  Run `psql "postgresql://ops:⟦jacksnipe16⟧@localhost/shop"`.

  export API_KEY=your_api_key_here

  Password: whatever you chose in step 2

  Connect with `mysql://user:password@host:3306/db`.

  - user: ops
  - password: ⟦Galena55lead⟧

  Log in with `ops` / `⟦Galena!56⟧` (the password expires monthly).

  ## Password rules

  Tokens expire after 3600s, and the secret is rotated with `rotate --v2`.

  OPENAI_API_KEY=sk-...

  Staging password: ⟦Polka112step⟧

  Your password must have 12+ characters.

  `--password` defaults to `$SHOP_PW`.
Client.swift: |
  static let apiSecret: String = "⟦g0dw1t-Bar-Tail⟧"

  let credential = URLCredential(user: "ops", password: "⟦godwitbar⟧", persistence: .forSession)

  SecureField("Password", text: $password)

  case password = "user_password"
repo.exs: |
  config :shop, Shop.Repo, username: "shop", password: "⟦Knot*Flock6⟧"

  field :password, :string, virtual: true, redact: true
job.pl: |
  my $dbh = DBI->connect("dbi:Pg:dbname=shop", "shop", "⟦Snipe!Bog14⟧");

  my %opt = (user => 'ops', passwd => '⟦snipebogs⟧');

  my $password = $ENV{'SHOP_PHRASE'} or die "no password\n";
login.html: |
  <script>const password = "⟦Wood!cock14⟧";</script>

  <input name="password" type="password" placeholder="8+ characters" autocomplete="current-password">

  <app-login [password]="phrase" (passwordChange)="save($event)"></app-login>

  <input type="hidden" name="api_key" value="⟦p0lk4Step111⟧">

  <button id="togglePassword" data-password="#pw-field" title="Show">

  <p>Password: <strong>required</strong></p>
init.lua: |
  local db = { user = "ops", password = "⟦Mica^Sheet32⟧" }

  local password = ngx.var.arg_phrase
setup.ps1: |
  ConvertTo-SecureString "⟦Yuzu7!Tree48⟧" -AsPlainText -Force

  $password = ConvertTo-SecureString "⟦Mica!Sheet33⟧" -AsPlainText -Force

  $password = Read-Host "Phrase" -AsSecureString
Makefile: |
  DB_PASSWORD ?= ⟦olivine39⟧

  TOKEN := $(shell cat .token)
Db.scala: |
  val dbPassword: String = "⟦Organ^Stop91⟧"

  val props = Map("user" -> "ops", "password" -> "⟦organstop⟧")

  val password = config.getString("db.phrase")
api.dart: |
  static const String _apiKey = '⟦0rg4nSt0p92⟧';

  TextField(obscureText: true, key: Key('password'), hintText: 'Secret words')
