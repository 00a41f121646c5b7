- file: send_digest.py
  text: |
    with smtplib.SMTP("mail.example.org", 587) as smtp:
        smtp.starttls()
        smtp.login("digest@example.org", "Marigold2019")
        smtp.send_message(msg)
  password: 'Marigold2019' # year
- file: pull_invoices.py
  text: |
    ftp = ftplib.FTP_TLS(
        "files.example.com",
        "accounts",
        "ledger#482",
    )
    ftp.prot_p()
  password: 'ledger#482' # word
- file: jira_report.py
  text: |
    session = requests.Session()
    session.auth = ("reportbot", "vT7qLm2XcR9hbN4e")
    issues = session.get(f"{BASE}/rest/api/2/search", params=query).json()
  password: 'vT7qLm2XcR9hbN4e' # random
- file: graph_loader.py
  text: |
    from neo4j import GraphDatabase
    driver = GraphDatabase.driver(URI, auth=("neo4j", "otter-canyon-velvet-spoon"))
    driver.verify_connectivity()
  password: 'otter-canyon-velvet-spoon' # phrase
- file: greenhouse_pub.py
  text: |
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.username_pw_set("greenhouse", "t0m4t0Pl@nt")
    client.connect(BROKER, 1883, 60)
    client.loop_start()
  password: 't0m4t0Pl@nt' # leet
- file: field_cipher.py
  text: |
    from cryptography.fernet import Fernet

    box = Fernet(b"q3Zr8KxT1mVb7NwYc5HdLp0sGf9uJe2AoRi6XtBn4kE=")
    stored = box.encrypt(iban.encode())
  password: 'q3Zr8KxT1mVb7NwYc5HdLp0sGf9uJe2AoRi6XtBn4kE=' # base64
- file: unsubscribe_links.py
  text: |
    def make_link(user):
        s = URLSafeTimedSerializer("k#9Wv!2pZq$Lr7xD", salt="unsubscribe")
        return url_for("unsubscribe", ref=s.dumps(user.id), _external=True)
  password: 'k#9Wv!2pZq$Lr7xD' # random-signs
- file: order_worker.py
  text: |
    params = pika.ConnectionParameters(
        "mq.example.net", 5672, "/orders",
        pika.PlainCredentials("orders", "thumper77"),
    )
    channel = pika.BlockingConnection(params).channel()
  password: 'thumper77' # word
- file: directory_sync.py
  text: |
    conn = ldap.initialize(LDAP_URI)
    conn.set_option(ldap.OPT_REFERRALS, 0)
    conn.simple_bind_s("cn=sync,dc=example,dc=org", "Edinburgh2021!")
  password: 'Edinburgh2021!' # year
- file: switch_backup.py
  text: |
    child = pexpect.spawn("ssh netops@core-sw1")
    child.expect("assword:")
    child.sendline("Tr!dent_58")
    child.expect("#")
    child.sendline("show running-config")
  password: 'Tr!dent_58' # leet
- file: bootstrap_admin.py
  text: |
    User = get_user_model()
    if not User.objects.filter(username="admin").exists():
        User.objects.create_superuser("admin", "admin@example.com", "letmein12")
  password: 'letmein12' # weak
- file: webhook_check.py
  text: |
    def is_genuine(body, header):
        mac = hmac.new(b"7c1e94ab30f65d28e7b9a4c2013fd856", body, hashlib.sha256)
        return hmac.compare_digest(mac.hexdigest(), header)
  password: '7c1e94ab30f65d28e7b9a4c2013fd856' # hex
- file: payslip_pdf.py
  text: |
    reader = PdfReader(path)
    if reader.is_encrypted:
        reader.decrypt("Annika0412")
    text = reader.pages[0].extract_text()
  password: 'Annika0412' # word
- file: camera_poll.py
  text: |
    CAMERAS = [
        ("loading-bay", "cam1.example.net", "viewer", "Forklift$9"),
    ]
    for label, host, *login in CAMERAS:
        grab_frame(label, host, HTTPDigestAuth(*login))
  password: 'Forklift$9' # word
- file: sftp_drop.py
  text: |
    transport = paramiko.Transport((HOST, 22))
    transport.start_client()
    transport.auth_password("edi", "Hn4sYw8KdP3z")
    sftp = paramiko.SFTPClient.from_transport(transport)
  password: 'Hn4sYw8KdP3z' # random
- file: pico_boot.py
  text: |
    wlan = network.WLAN(network.STA_IF)
    wlan.active(True)
    wlan.connect("Casa_Ferrer", "lacasadelaabuela")
    while not wlan.isconnected():
        time.sleep(0.5)
  password: 'lacasadelaabuela' # phrase
- file: odoo_stock.py
  text: |
    common = xmlrpc.client.ServerProxy(f"{url}/xmlrpc/2/common")
    uid = common.authenticate("magasin", "stock@example.fr", "Chocolatine31", {})
    models = xmlrpc.client.ServerProxy(f"{url}/xmlrpc/2/object")
  password: 'Chocolatine31' # word
- file: portal_scraper.py
  text: |
    boxes = driver.find_elements(By.CSS_SELECTOR, "form input")
    boxes[0].send_keys("m.okafor")
    boxes[1].send_keys("Arsenal2004")
    boxes[1].submit()
  password: 'Arsenal2004' # year
- file: server.js
  text: |
    const app = express();
    app.use(express.json());
    app.use(cookieParser('purple monkey rides again'));
    app.use('/api', routes);
  password: 'purple monkey rides again' # phrase
- file: issueSession.js
  text: |
    function issue(user) {
      return jwt.sign({ sub: user.id }, 'Zx81mQpL0vTr5KcW7yBd3NsA', { expiresIn: '2h' });
    }
  password: 'Zx81mQpL0vTr5KcW7yBd3NsA' # random
- file: sequelize.js
  text: |
    const { Sequelize } = require('sequelize');
    module.exports = new Sequelize('bakery', 'bakery_app', 'sourdough!23', {
      host: 'db.example.com',
      dialect: 'postgres',
    });
  password: 'sourdough!23' # word
- file: draftStore.js
  text: |
    export function saveDraft(draft) {
      const blob = CryptoJS.AES.encrypt(JSON.stringify(draft), 'Sh4d0wF@x').toString();
      localStorage.setItem('draft', blob);
    }
  password: 'Sh4d0wF@x' # leet
- file: seedUsers.js
  text: |
    exports.seed = async (knex) => {
      const digest = await bcrypt.hash('Welcome2023', 10);
      await knex('users').insert({ email: 'owner@example.com', digest });
    };
  password: 'Welcome2023' # year
- file: health.spec.js
  text: |
    await request(app)
      .get('/internal/health')
      .auth('monitor', 'r8&Tq2^mVx5@')
      .expect(200);
  password: 'r8&Tq2^mVx5@' # random-signs
- file: checkout.cy.js
  text: |
    beforeEach(() => {
      cy.login('buyer@example.com', 'peanut_butter8');
      cy.visit('/basket');
    });
  password: 'peanut_butter8' # word
- file: mongo-init.js
  text: |
    db = db.getSiblingDB('admin');
    db.auth('root', 'gK5wNe9RuJ2cXa');
    db.getSiblingDB('fleet').createCollection('trips');
  password: 'gK5wNe9RuJ2cXa' # random
- file: legacyFeed.js
  text: |
    const xhr = new XMLHttpRequest();
    xhr.open('GET', '/feeds/prices.xml', true, 'kiosk', 'Gelato#14');
    xhr.onload = () => render(xhr.responseXML);
    xhr.send();
  password: 'Gelato#14' # word
- file: koaApp.mjs
  text: |
    import Keygrip from 'keygrip';
    const ring = new Keygrip(['e04b7d19c6a35f82b1d0947ae63c58f2a9174d0b'], 'sha256');
    const jar = new Cookies(req, res, { keys: ring });
  password: 'e04b7d19c6a35f82b1d0947ae63c58f2a9174d0b' # hex
- file: obs-scenes.js
  text: |
    const obs = new OBSWebSocket();
    await obs.connect('ws://studio.example.net:4455', 'Fb6tQz1WmH8yLc3V');
    await obs.call('SetCurrentProgramScene', { sceneName: 'Intermission' });
  password: 'Fb6tQz1WmH8yLc3V' # random
- file: pocketbase.ts
  text: |
    const pb = new PocketBase(import.meta.env.VITE_PB_URL);
    await pb
      .collection('_superusers')
      .authWithPassword('ops@example.com', 'Lantern.Mossy.Drift7');
  password: 'Lantern.Mossy.Drift7' # phrase
- file: session.server.ts
  text: |
    const jwt = await new SignJWT({ uid })
      .setProtectedHeader({ alg: 'HS256' })
      .setExpirationTime('7d')
      .sign(new TextEncoder().encode('Yk2v+Hq9LwR4tZ/c8NbX1mPj6sDf0GaU3eVo7iKyTQs='));
  password: 'Yk2v+Hq9LwR4tZ/c8NbX1mPj6sDf0GaU3eVo7iKyTQs=' # base64
- file: crm.service.ts
  text: |
    async connect(): Promise<void> {
      this.conn = new jsforce.Connection({ loginUrl: this.url });
      await this.conn.login('integration@example.com', 'Pipeline2022$');
    }
  password: 'Pipeline2022$' # year
- file: tracking.api.ts
  text: |
    const headers = new HttpHeaders({
      Authorization: 'Basic ' + btoa('courier:p4rc3lF0rc3'),
    });
    return this.http.get<Shipment[]>(this.endpoint, { headers });
  password: 'p4rc3lF0rc3' # leet
- file: backupCipher.ts
  text: |
    const salt = randomBytes(16);
    const derived = scryptSync('WinterFoxesNeverSleep', salt, 32);
    const cipher = createCipheriv('aes-256-gcm', derived, iv);
  password: 'WinterFoxesNeverSleep' # phrase
- file: demoSignIn.tsx
  text: |
    const onDemo = async () => {
      await signInWithEmailAndPassword(auth, 'demo@example.com', 'demo12345');
      navigate('/dashboard');
    };
  password: 'demo12345' # weak
- file: sealCart.ts
  text: |
    import * as Iron from '@hapi/iron';
    export const sealCart = (cart: Cart) =>
      Iron.seal(cart, '3fa86c01d97e42b5a8c3160fe29d7b54c80a1e6f93b2d745', Iron.defaults);
  password: '3fa86c01d97e42b5a8c3160fe29d7b54c80a1e6f93b2d745' # hex
- file: deployWallet.ts
  text: |
    const json = await readFile('deployer.json', 'utf8');
    const wallet = await Wallet.fromEncryptedJson(json, 'N7!cuE4#hs_Pw2%kRb');
    const signer = wallet.connect(provider);
  password: 'N7!cuE4#hs_Pw2%kRb' # random-signs
- file: notify.go
  text: |
    func send(to []string, body []byte) error {
        a := smtp.PlainAuth("", "alerts@example.com", "qhzvmtrkbwxadnfe", "smtp.example.com")
        return smtp.SendMail("smtp.example.com:587", a, "alerts@example.com", to, body)
    }
  password: 'qhzvmtrkbwxadnfe' # random
- file: sessions.go
  text: |
    import "github.com/gorilla/sessions"

    var store = sessions.NewCookieStore([]byte("gophers-dig-at-midnight"))
  password: 'gophers-dig-at-midnight' # phrase
- file: indexer.go
  text: |
    req, _ := http.NewRequestWithContext(ctx, http.MethodPost, bulkURL, &buf)
    req.SetBasicAuth("elastic", "Uo3*fD9=wLz+6JqA1x-h")
    resp, err := client.Do(req)
  password: 'Uo3*fD9=wLz+6JqA1x-h' # random-signs
- file: repo.go
  text: |
    func open() (*sql.DB, error) {
        return sql.Open("mysql", "clinic:Bandit2017@tcp(db:3306)/clinic?parseTime=true")
    }
  password: 'Bandit2017' # year
- file: router.go
  text: |
    admin := r.Group("/admin", gin.BasicAuth(gin.Accounts{
        "tomasz": "pierogi88!",
    }))
    admin.GET("/stats", statsHandler)
  password: 'pierogi88!' # word
- file: bus.go
  text: |
    nc, err := nats.Connect(natsURL,
        nats.Name("billing"),
        nats.UserInfo("billing", "c9XrB2nVe7TkM4pWs6Ly"),
        nats.MaxReconnects(-1))
  password: 'c9XrB2nVe7TkM4pWs6Ly' # random
- file: producer.go
  text: |
    mech, err := scram.Mechanism(
        scram.SHA512, "clickstream", "Metam0rph0s1s",
    )
    dialer := &kafka.Dialer{SASLMechanism: mech}
  password: 'Metam0rph0s1s' # leet
- file: middleware.go
  text: |
    protect := csrf.Protect(
        []byte("b58d2f70a1c94e36d7f0823b6ae915c4"),
        csrf.Path("/"),
    )
  password: 'b58d2f70a1c94e36d7f0823b6ae915c4' # hex
- file: push_cert.go
  text: |
    // Load the push certificate exported from the build Mac.
    cert, err := certificate.FromP12File("push.p12", "Cupertino#5")
    client := apns2.NewClient(cert).Production()
  password: 'Cupertino#5' # word
- file: mailer.go
  text: |
    m.SetBody("text/html", html)
    d := gomail.NewDialer("smtp.example.com.br", 465, "loja", "Flamengo1981")
    return d.DialAndSend(m)
  password: 'Flamengo1981' # year
- file: relay.rs
  text: |
    let mailer = SmtpTransport::relay("smtp.example.org")?
        .credentials(("noreply", "crab.pots.and.rope").into())
        .build();
    mailer.send(&email)?;
  password: 'crab.pots.and.rope' # phrase
- file: fetch_metrics.rs
  text: |
    let body = client
        .get(&endpoint)
        .basic_auth("scraper", Some("J2mdX8qaRv5TnE"))
        .send()
        .await?;
  password: 'J2mdX8qaRv5TnE' # random
- file: tls_accept.rs
  text: |
    let der = std::fs::read("identity.pfx")?;
    let identity = Identity::from_pkcs12(&der, "F3rr0us!0x1de")?;
    let acceptor = TlsAcceptor::new(identity)?;
  password: 'F3rr0us!0x1de' # leet
- file: inbox.rs
  text: |
    let client = imap::connect((domain, 993), domain, &tls)?;
    let mut session = client.login("sigrid", "kanelbulle_42").map_err(|e| e.0)?;
    session.select("INBOX")?;
  password: 'kanelbulle_42' # word
- file: mssql.rs
  text: |
    let mut config = Config::new();
    config.host("erp-sql");
    config.authentication(AuthMethod::sql_server("etl", "Wq5%zB8!nK1@tYe"));
    config.trust_cert();
  password: 'Wq5%zB8!nK1@tYe' # random-signs
- file: signer.rs
  text: |
    let mut mac = Hmac::<Sha256>::new_from_slice(
        b"tM4xPz7Rk1Wc9HvB2nQy6g==",
    )?;
    mac.update(path.as_bytes());
  password: 'tM4xPz7Rk1Wc9HvB2nQy6g==' # base64
- file: unpack.rs
  text: |
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let mut entry = archive.by_name_decrypt("levels.bin", b"Hyrule1998")?;
    entry.read_to_end(&mut buf)?;
  password: 'Hyrule1998' # year
- file: LibraryDao.java
  text: |
    private Connection connect() throws SQLException {
        return DriverManager.getConnection(URL, "librarian", "bookworm@61");
    }
  password: 'bookworm@61' # word
- file: TlsContextFactory.java
  text: |
    KeyStore ks = KeyStore.getInstance("PKCS12");
    try (InputStream in = Files.newInputStream(path)) {
        ks.load(in, "e6RkT3vZp9GwA2sM".toCharArray());
    }
  password: 'e6RkT3vZp9GwA2sM' # random
- file: QueueListener.java
  text: |
    ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(brokerUrl);
    Connection connection = factory.createConnection("dispatch", "Rotterdam2020");
    connection.start();
  password: 'Rotterdam2020' # year
- file: GatewayClient.java
  text: |
    return builder
        .rootUri(gatewayUrl)
        .basicAuthentication("merchant-204", "4h$Gm9?XeL2&vq")
        .build();
  password: '4h$Gm9?XeL2&vq' # random-signs
- file: JwtFactory.java
  text: |
    return JWT.create()
        .withIssuer("timesheets")
        .withSubject(employee.getId())
        .sign(Algorithm.HMAC256("NobodyLikesMondays99"));
  password: 'NobodyLikesMondays99' # phrase
- file: AccountsSteps.java
  text: |
    given()
        .auth().preemptive().basic("qa_user", "qwerty789")
        .when().get("/accounts")
        .then().statusCode(200);
  password: 'qwerty789' # weak
- file: ConfigDecryptor.java
  text: |
    SecretKeyFactory f = SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256");
    byte[] raw = f.generateSecret(
        new PBEKeySpec("Bl@d3Runn3r".toCharArray(), salt, 65536, 256)).getEncoded();
  password: 'Bl@d3Runn3r' # leet
- file: CassandraSession.java
  text: |
    CqlSession session = CqlSession.builder()
        .withLocalDatacenter("dc1")
        .withAuthCredentials("telemetry", "Santorini*17")
        .build();
  password: 'Santorini*17' # word
- file: ShiroSetup.java
  text: |
    CookieRememberMeManager manager = new CookieRememberMeManager();
    manager.setCipherKey(Base64.decode("Xb8Lq0dVu5Jr2FhN7cYk3w=="));
    securityManager.setRememberMeManager(manager);
  password: 'Xb8Lq0dVu5Jr2FhN7cYk3w==' # base64
- file: NightlyUpload.java
  text: |
    FTPClient ftp = new FTPClient();
    ftp.connect(host);
    if (!ftp.login("filiale12", "Schnitzel7!")) {
        throw new IOException(ftp.getReplyString());
    }
  password: 'Schnitzel7!' # word
- file: BudgetWorkbook.java
  text: |
    try (InputStream in = new FileInputStream("budget.xlsx");
         Workbook wb = WorkbookFactory.create(in, "Finance2024#")) {
        importRows(wb.getSheetAt(0));
    }
  password: 'Finance2024#' # year
- file: ApiInterceptor.kt
  text: |
    val request = chain.request().newBuilder()
        .header("Authorization", Credentials.basic("android", "Lp9sV4hYc2QxK7"))
        .build()
    return chain.proceed(request)
  password: 'Lp9sV4hYc2QxK7' # random
- file: NotesDatabase.kt
  text: |
    Room.databaseBuilder(context, NotesDatabase::class.java, "notes.db")
        .openHelperFactory(SupportFactory("maple_kettle_orbit_fern".toByteArray()))
        .build()
  password: 'maple_kettle_orbit_fern' # phrase
- file: Sessions.kt
  text: |
    install(Sessions) {
        cookie<Visitor>("visitor") {
            transform(SessionTransportTransformerMessageAuthentication(hex("91d4e7a02c6b58f3ad10c97e4b26")))
        }
    }
  password: '91d4e7a02c6b58f3ad10c97e4b26' # hex
- file: Tables.kt
  text: |
    fun initDb() {
        Database.connect(jdbcUrl, "org.postgresql.Driver", "league", "hattrick#3")
        transaction { SchemaUtils.create(Teams, Fixtures) }
    }
  password: 'hattrick#3' # word
- file: HotspotJoiner.kt
  text: |
    val specifier = WifiNetworkSpecifier.Builder()
        .setSsid("Dashcam-5G")
        .setWpa2Passphrase("87654321a")
        .build()
  password: '87654321a' # weak
- file: StaffLogin.kt
  text: |
    val staff = mapOf(
        "priya" to "Ganesha@108",
    )
    fun allowed(user: String, given: String) = staff[user] == given
  password: 'Ganesha@108' # word
- file: ReceiptMailer.cs
  text: |
    using var client = new SmtpClient("smtp.example.com", 587);
    client.EnableSsl = true;
    client.Credentials = new NetworkCredential("receipts", "Autumn2018!");
    await client.SendMailAsync(message);
  password: 'Autumn2018!' # year
- file: InvoiceSigner.cs
  text: |
    var path = Path.Combine(AppContext.BaseDirectory, "firma.pfx");
    var cert = new X509Certificate2(path, "M@r1p0sa", X509KeyStorageFlags.MachineKeySet);
    signedXml.SigningKey = cert.GetRSAPrivateKey();
  password: 'M@r1p0sa' # leet
- file: DbSeeder.cs
  text: |
    var admin = new IdentityUser { UserName = "sysadmin" };
    await userManager.CreateAsync(admin, "Admin@1234");
    await userManager.AddToRoleAsync(admin, "Administrators");
  password: 'Admin@1234' # weak
- file: AdLookup.cs
  text: |
    using var ctx = new PrincipalContext(
        ContextType.Domain, "CORP", "svc_lookup", "yD6#pR1!uM8*cZ3s");
    var person = UserPrincipal.FindByIdentity(ctx, samName);
  password: 'yD6#pR1!uM8*cZ3s' # random-signs
- file: Startup.cs
  text: |
    var creds = new SigningCredentials(
        new SymmetricSecurityKey(Encoding.UTF8.GetBytes("TheQuickBadgerOwesMeFiveDollars!")),
        SecurityAlgorithms.HmacSha256);
  password: 'TheQuickBadgerOwesMeFiveDollars!' # phrase
- file: BankTransfer.cs
  text: |
    using (var sftp = new SftpClient(Host, 22, "treasury", 
        "A8wKz3NfU6bq"))
    {
        sftp.Connect();
        sftp.UploadFile(stream, "/in/pain001.xml");
    }
  password: 'A8wKz3NfU6bq' # random
- file: SaveGame.cs
  text: |
    using var aes = Aes.Create();
    using var kdf = new Rfc2898DeriveBytes("dragonfly_909", Salt, 10000);
    aes.Key = kdf.GetBytes(32);
  password: 'dragonfly_909' # word
- file: ReportViewer.vb
  text: |
    Dim report As New ReportDocument()
    report.Load(Server.MapPath("~/Reports/Sales.rpt"))
    report.SetDatabaseLogon("reports", "Packers1996", "SQL01", "Sales")
  password: 'Packers1996' # year
- file: meter_log.c
  text: |
    MYSQL *db = mysql_init(NULL);
    if (!mysql_real_connect(db, "localhost", "meter", "kilowatt55", "energy", 0, NULL, 0)) {
        fprintf(stderr, "%s\n", mysql_error(db));
        return 1;
    }
  password: 'kilowatt55' # word
- file: fw_upload.c
  text: |
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERPWD, "factory:s0ld3r1r0n");
    res = curl_easy_perform(curl);
  password: 's0ld3r1r0n' # leet
- file: load_bundle.c
  text: |
    PKCS12 *p12 = d2i_PKCS12_fp(fp, NULL);
    if (!PKCS12_parse(p12, "Rz7Gv2LkQ9xeT4HmW1", &pkey, &cert, &ca))
        goto fail;
  password: 'Rz7Gv2LkQ9xeT4HmW1' # random
- file: cache_conn.c
  text: |
    redisContext *c = redisConnect(host, 6379);
    redisReply *r = redisCommand(c, "AUTH %s", "d2a7f95c08e14b63c7905afe31d8b46e5c02a9f7718be3d4064fc5a92e1b7d83");
    freeReplyObject(r);
  password: 'd2a7f95c08e14b63c7905afe31d8b46e5c02a9f7718be3d4064fc5a92e1b7d83' # hex
- file: pos_store.c
  text: |
    rc = sqlite3_open("till.db", &db);
    sqlite3_exec(db, "ATTACH 'archive.db' AS old", 0, 0, 0);
    sqlite3_key(db, "espresso&cake4", 14);
  password: 'espresso&cake4' # word
- file: weather_station.ino
  text: |
    void setup() {
      Serial.begin(115200);
      WiFi.begin("FRITZ!Box 7530", "48207719365502841973");
      while (WiFi.status() != WL_CONNECTED) delay(500);
    }
  password: '48207719365502841973' # random
- file: garage_door.cpp
  text: |
    while (!mqtt.connected()) {
      if (mqtt.connect("garage", "homeassistant", "Rufus&Daisy2")) {
        mqtt.subscribe("garage/door/set");
      }
    }
  password: 'Rufus&Daisy2' # word
- file: mainwindow.cpp
  text: |
    QSqlDatabase db = QSqlDatabase::addDatabase("QPSQL");
    db.setDatabaseName("sklad");
    if (!db.open("operator", "Solnyshko2015"))
        QMessageBox::critical(this, tr("Error"), db.lastError().text());
  password: 'Solnyshko2015' # year
- file: oracle_pool.cpp
  text: |
    Environment *env = Environment::createEnvironment(Environment::DEFAULT);
    Connection *conn = env->createConnection("claims", "Bx4_tN8#qE2v", "//ora1:1521/CLM");
    Statement *stmt = conn->createStatement(sql);
  password: 'Bx4_tN8#qE2v' # random-signs
- file: status_client.cc
  text: |
    auto r = cpr::Get(cpr::Url{endpoint},
                      cpr::Authentication{"observer", "saturn-has-rings-82", cpr::AuthMode::BASIC});
    return r.status_code == 200;
  password: 'saturn-has-rings-82' # phrase
- file: conexion.php
  text: |
    <?php
    $con = mysqli_connect("localhost", "tienda", "Guadalajara33", "tienda");
    mysqli_set_charset($con, "utf8mb4");
  password: 'Guadalajara33' # word
- file: Database.php
  text: |
    $this->pdo = new PDO(
        'mysql:host=localhost;dbname=bookings',
        'bookings',
        '}k7Pz;Q2m(Vw9]xT',
        [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION]
    );
  password: '}k7Pz;Q2m(Vw9]xT' # random-signs
- file: ErpClient.php
  text: |
    $response = $this->http->request('GET', '/odata/Items', [
        'auth' => ['webshop', 'W@r3h0use!'],
        'timeout' => 10,
    ]);
  password: 'W@r3h0use!' # leet
- file: support_inbox.php
  text: |
    $box = '{imap.example.it:993/imap/ssl}INBOX';
    $imap = imap_open($box, 'assistenza', 'Juventus1897');
    $unread = imap_search($imap, 'UNSEEN');
  password: 'Juventus1897' # year
- file: voucher.php
  text: |
    $iv = random_bytes(16);
    $sealed = openssl_encrypt($code, 'aes-256-cbc', 'h5TnC8wZr2YqL6vKb9Xd4MsF', 0, $iv);
    return base64_encode($iv . $sealed);
  password: 'h5TnC8wZr2YqL6vKb9Xd4MsF' # random
- file: create-editor.php
  text: |
    if (!username_exists('editor')) {
        $id = wp_create_user('editor', 'sunflower!7', 'editor@example.org');
        (new WP_User($id))->set_role('editor');
    }
  password: 'sunflower!7' # word
- file: SmsChannel.php
  text: |
    return Http::acceptJson()
        ->withBasicAuth('pharmacy', 'Vn3Kx9/Qe1Tz+7LcWb5RmA0y')
        ->post($this->endpoint, $payload)
        ->throw();
  password: 'Vn3Kx9/Qe1Tz+7LcWb5RmA0y' # base64
- file: remote_restart.php
  text: |
    $ssh = new SSH2('app2.example.com');
    if (!$ssh->login('deploy', 'ilovemytwocats')) {
        exit('Login failed');
    }
  password: 'ilovemytwocats' # phrase
- file: roster_import.rb
  text: |
    request = Net::HTTP::Get.new(uri)
    request.basic_auth 'coach', 'Scrumhalf9!'
    response = http.request(request)
  password: 'Scrumhalf9!' # word
- file: invite_verifier.rb
  text: |
    def verifier
      @verifier ||= ActiveSupport::MessageVerifier.new('6e0c3b9f71a4d825fe93b07c1d6a48e2957fb3c0', digest: 'SHA256')
    end
  password: '6e0c3b9f71a4d825fe93b07c1d6a48e2957fb3c0' # hex
- file: config.ru
  text: |
    use Rack::Auth::Basic, 'Staging' do |*given|
      given == ['preview', 'sn34kP33k']
    end
    run Sinatra::Application
  password: 'sn34kP33k' # leet
- file: newsletter.rake
  text: |
    task :deliver do
      Net::SMTP.start('smtp.example.jp', 587, 'example.jp', 'news', 'Sakura2016', :plain) do |smtp|
        smtp.send_message(body, from, recipients)
      end
    end
  password: 'Sakura2016' # year
- file: staff_directory.rb
  text: |
    ldap = Net::LDAP.new(host: 'ldap.example.edu', port: 636, encryption: :simple_tls)
    ldap.auth 'uid=intranet,ou=apps,dc=example,dc=edu', 'mW2eJ7uPx5CgR8'
    raise 'bind failed' unless ldap.bind
  password: 'mW2eJ7uPx5CgR8' # random
- file: pass_signer.rb
  text: |
    blob = File.binread(Rails.root.join('certs/wallet.p12'))
    p12 = OpenSSL::PKCS12.new(blob, 'Boarding-Gate-Twelve')
    signature = OpenSSL::PKCS7.sign(p12.certificate, p12.key, manifest)
  password: 'Boarding-Gate-Twelve' # phrase
- file: CatalogService.swift
  text: |
    AF.request(catalogURL)
        .authenticate(with: URLCredential.make("ios", "Pinot_Noir12"))
        .validate()
        .responseDecodable(of: [Wine].self) { completion($0.result) }
  password: 'Pinot_Noir12' # word
- file: JournalExport.swift
  text: |
    let data = try JSONEncoder().encode(entries)
    let sealer = SymmetricKey(data: Data(base64Encoded: "Gd7Rw2Nq5Zk8Tc1Xv4Lb9Hm3Py6Sj0Fe+Ua/Ko2WiC8=")!)
    let box = try ChaChaPoly.seal(data, using: sealer)
  password: 'Gd7Rw2Nq5Zk8Tc1Xv4Lb9Hm3Py6Sj0Fe+Ua/Ko2WiC8=' # base64
- file: OnboardingUITests.swift
  text: |
    let field = app.secureTextFields.firstMatch
    field.tap()
    field.typeText("Yosemite2014")
    app.buttons["Continue"].tap()
  password: 'Yosemite2014' # year
- file: ReviewAccount.swift
  text: |
    let store = KeychainSwift()
    store.synchronizable = false
    store.set("fyqbo4-Nuzmek-tiwxad", forKey: "reviewer@example.com")
  password: 'fyqbo4-Nuzmek-tiwxad' # random-signs
- file: rate_limit.lua
  text: |
    local red = redis:new()
    assert(red:connect("redis", 6379))
    local ok, err = red:auth("Q4nZs8VdK1yTb6HxE3")
  password: 'Q4nZs8VdK1yTb6HxE3' # random
- file: highscores.lua
  text: |
    local env = require("luasql.mysql").mysql()
    local con = assert(env:connect("arcade", "scores", "p4cm4n!80", "localhost"))
    local cur = con:execute("SELECT name, points FROM scores ORDER BY points DESC")
  password: 'p4cm4n!80' # leet
- file: init.lua
  text: |
    wifi.setmode(wifi.STATION)
    m = mqtt.Client("aquarium", 120, "tank", "nemo&dory03")
    m:connect(BROKER, 1883, false, on_connect)
  password: 'nemo&dory03' # word
- file: dump_shop.sh
  text: |
    #!/bin/sh
    stamp=$(date +%F)
    mysqldump -u backup -pKilimanjaro19 --single-transaction shop | gzip > "shop-$stamp.sql.gz"
  password: 'Kilimanjaro19' # word
- file: sync_photos.sh
  text: |
    set -e
    sshpass -p 'Isabella2011' rsync -az ~/Pictures/ dad@nas.example.net:/volume1/photos/
    echo "photos synced"
  password: 'Isabella2011' # year
- file: kiosk_update.sh
  text: |
    cd /opt/kiosk || exit 1
    git pull --ff-only
    echo 'raspberry1' | sudo -S systemctl restart kiosk
  password: 'raspberry1' # weak
- file: push_image.sh
  text: |
    docker build -t "$IMAGE" .
    printf '%s' 'x7BvN2kRq9LmT5cWz8Hp' | docker login registry.example.com -u ci --password-stdin
    docker push "$IMAGE"
  password: 'x7BvN2kRq9LmT5cWz8Hp' # random
- file: mount_vault.sh
  text: |
    dev=/dev/disk/by-label/archive
    echo -n "granite pelican sings offbeat" | cryptsetup open "$dev" archive -
    mount /dev/mapper/archive /mnt/archive
  password: 'granite pelican sings offbeat' # phrase
- file: power_cycle.sh
  text: |
    for node in "${NODES[@]}"; do
      ipmitool -I lanplus -H "$node-bmc" -U ADMIN -P 'R@ckM0unt42' chassis power cycle
    done
  password: 'R@ckM0unt42' # leet
- file: flush_cache.bash
  text: |
    echo "Clearing page cache"
    redis-cli -h cache01 -a 0af3c86e5b1d4972e8c60b7a3d95f214 -n 2 FLUSHDB
    echo done
  password: '0af3c86e5b1d4972e8c60b7a3d95f214' # hex
- file: pack_exports.sh
  text: |
    cd "$EXPORT_DIR"
    7z a -mhe=on -p'Tiramisu%64' "customers-$(date +%m).7z" ./*.csv
    rm ./*.csv
  password: 'Tiramisu%64' # word
- file: ci_codesign.sh
  text: |
    security create-keychain -p "" build.keychain
    security import dist.p12 -k build.keychain -P 'g!5Tz@8Lq#2Wn' -T /usr/bin/codesign
    codesign --force --sign "$IDENTITY" build/App.app
  password: 'g!5Tz@8Lq#2Wn' # random-signs
- file: setup_broker.sh
  text: |
    rabbitmqctl add_vhost payments
    rabbitmqctl add_user payments carrot-cake-friday
    rabbitmqctl set_permissions -p payments payments '.*' '.*' '.*'
  password: 'carrot-cake-friday' # phrase
- file: fetch_scans.sh
  text: |
    mkdir -p incoming && cd incoming
    smbclient //fileserver/scans -U 'reception%Dentist2020' -c 'prompt; mget *.pdf'
    ls -l
  password: 'Dentist2020' # year
- file: protect_site.sh
  text: |
    apt-get install -y apache2-utils
    htpasswd -bc /etc/nginx/.htusers guest 'wedding0806'
    nginx -s reload
  password: 'wedding0806' # word
- file: offsite.zsh
  text: |
    tar cz ~/Documents \
      | openssl enc -aes-256-cbc -pbkdf2 -k 'Sa8cE3rYv6NhB1jU' \
      > /Volumes/USB/docs.tgz.enc
  password: 'Sa8cE3rYv6NhB1jU' # random
- file: samba_users.sh
  text: |
    useradd -M -s /usr/sbin/nologin mehmet
    yes 'Galatasaray05' | head -n 2 | smbpasswd -s -a mehmet
    systemctl restart smbd
  password: 'Galatasaray05' # word
- file: minio_buckets.sh
  text: |
    until nc -z minio 9000; do sleep 1; done
    mc alias set store http://minio:9000 uploader Kc8/Zr3WqT6+nYv1BxH5mLd9Ps2GjF7eUa4RoN0t
    mc mb --ignore-existing store/avatars
  password: 'Kc8/Zr3WqT6+nYv1BxH5mLd9Ps2GjF7eUa4RoN0t' # base64
- file: poll_ups.sh
  text: |
    snmpget -v3 -l authNoPriv -u nagios \
      -a SHA -A 'Bl4ck0ut#1' \
      ups1.example.net UPS-MIB::upsEstimatedMinutesRemaining.0
  password: 'Bl4ck0ut#1' # leet
- file: office_desktop.sh
  text: |
    #!/usr/bin/env bash
    xfreerdp /v:ts.example.com /u:jmurphy /p:Donegal2012 /dynamic-resolution +clipboard &
    disown
  password: 'Donegal2012' # year
- file: access_point.sh
  text: |
    rfkill unblock wifi
    wpa_passphrase "ChezNous" "vivelesvacances" > /etc/wpa_supplicant/wlan0.conf
    wpa_supplicant -B -i wlan0 -c /etc/wpa_supplicant/wlan0.conf
  password: 'vivelesvacances' # phrase
- file: Join-Domain.ps1
  text: |
    $cred = [pscredential]::new('CORP\joiner',
        (ConvertTo-SecureString 'Spring2025!' -AsPlainText -Force))
    Add-Computer -DomainName corp.example.com -Credential $cred -Restart
  password: 'Spring2025!' # year
- file: Map-Drives.ps1
  text: |
    $net = New-Object -ComObject WScript.Network
    $net.MapNetworkDrive('S:', '\\fs01\shared', $false, 'CORP\scan', 'Stapler#22')
    Get-PSDrive S
  password: 'Stapler#22' # word
- file: Sign-Installer.ps1
  text: |
    $msi = Resolve-Path .\out\Setup.msi
    & signtool.exe sign /f .\codesign.pfx /p 'u3^Kd8*Fw1!zHr6%Tb' /fd SHA256 $msi
    if ($LASTEXITCODE) { throw 'Signing failed' }
  password: 'u3^Kd8*Fw1!zHr6%Tb' # random-signs
- file: Register-Nightly.ps1
  text: |
    $job = 'C:\Jobs\nightly.cmd'
    schtasks /Create /TN Nightly /TR $job /SC DAILY /ST 02:00 /RU CORP\batch /RP 'N1ght0wl$'
    schtasks /Query /TN Nightly
  password: 'N1ght0wl$' # leet
- file: New-LabUser.ps1
  text: |
    $name = 'student'
    New-LocalUser $name -NoPassword | Out-Null
    net user $name 'abcd12345'
    Add-LocalGroupMember Users $name
  password: 'abcd12345' # weak
- file: restore_db.bat
  text: |
    @echo off
    sqlcmd -S .\SQLEXPRESS -U sa -P Mustang1967 -i restore.sql
    if errorlevel 1 pause
  password: 'Mustang1967' # year
- file: copy_reports.cmd
  text: |
    @echo off
    net use R: \\nas\reports Zt6mXe2Qb9Kw /user:nas\reporter
    robocopy C:\Reports R:\ /MIR
    net use R: /delete
  password: 'Zt6mXe2Qb9Kw' # random
- file: 001_users.sql
  text: |
    CREATE DATABASE recipes;
    CREATE USER 'chef'@'%' IDENTIFIED BY 'paprika+salt9';
    GRANT ALL ON recipes.* TO 'chef'@'%';
  password: 'paprika+salt9' # word
- file: hr_link.sql
  text: |
    CREATE DATABASE LINK hr_remote
      CONNECT TO hr_read IDENTIFIED BY Wimbledon_77
      USING 'HRPROD';
  password: 'Wimbledon_77' # word
- file: encrypt_patients.sql
  text: |
    UPDATE patients
       SET ssn_enc = pgp_sym_encrypt(ssn, 'D9vLx4RtN7qAe2WkZ5cY')
     WHERE ssn_enc IS NULL;
  password: 'D9vLx4RtN7qAe2WkZ5cY' # random
- file: seed_accounts.sql
  text: |
    INSERT INTO accounts VALUES
      (1, 'headteacher', crypt('Gryffindor7', gen_salt('bf')), true);
    SELECT setval('accounts_id_seq', 1);
  password: 'Gryffindor7' # word
- file: linked_server.sql
  text: |
    EXEC sp_addlinkedserver 'WAREHOUSE';
    EXEC sp_addlinkedsrvlogin 'WAREHOUSE', 'false', NULL, 'dw_reader', 'C0ld$t0rage';
    GO
  password: 'C0ld$t0rage' # leet
- file: card_view.sql
  text: |
    SELECT customer_id,
           CAST(AES_DECRYPT(card_blob, UNHEX('C47A1E90B35D82F6094BE7D1A36C58F0')) AS CHAR) AS card
    FROM stored_cards;
  password: 'C47A1E90B35D82F6094BE7D1A36C58F0' # hex
- file: import_legacy.sql
  text: |
    INSERT INTO events
    SELECT * FROM mysql('legacy:3306', 'app', 'events', 'exporter', 'slow-boat-to-lisbon')
    WHERE created_at >= '2023-01-01';
  password: 'slow-boat-to-lisbon' # phrase
- file: bastion.tf
  text: |
    provisioner "remote-exec" {
      inline = [
        "echo 'ops:Patagonia#31' | sudo chpasswd",
        "sudo systemctl restart ssh",
      ]
    }
  password: 'Patagonia#31' # word
- file: parameters.tf
  text: |
    resource "aws_ssm_parameter" "orders_db" {
      name  = "/prod/orders/db"
      type  = "SecureString"
      value = "P2!wq{Lz8]Rn5_Ve7<kD"
    }
  password: 'P2!wq{Lz8]Rn5_Ve7<kD' # random-signs
- file: ingress.tf
  text: |
    locals {
      dashboard_users = [
        format("%s:%s", "grafana", bcrypt("Obsidian-Walrus-Tango4")),
      ]
    }
  password: 'Obsidian-Walrus-Tango4' # phrase
- file: migrations.tf
  text: |
    resource "terraform_data" "schema" {
      provisioner "local-exec" {
        command = "cqlsh ${var.seed_host} -u schema -p b7HqW3zMe8TxJ5 -f schema.cql"
      }
    }
  password: 'b7HqW3zMe8TxJ5' # random
- file: docker-compose.yml
  text: |
    db:
      image: mariadb:11
      healthcheck:
        test: ["CMD", "mariadb-admin", "ping", "-uroot", "-prootroot1"]
        interval: 10s
  password: 'rootroot1' # weak
- file: exporter-deployment.yaml
  text: |
    containers:
      - name: tail
        image: eclipse-mosquitto:2
        command: [mosquitto_sub, -h, broker, -t, "plant/#", -u, logger, -P, Fj9rT2wXn6LcV4qB]
  password: 'Fj9rT2wXn6LcV4qB' # random
- file: .gitlab-ci.yml
  text: |
    publish:
      stage: deploy
      script:
        - lftp -u webmaster,Tulpen2019 -e "mirror -R public/ www/; quit" ftp.example.nl
  password: 'Tulpen2019' # year
- file: join_realm.yml
  text: |
    - name: Get a Kerberos ticket
      ansible.builtin.command:
        cmd: kinit admin@EXAMPLE.ORG
        stdin: "C3rb3ru$_3"
  password: 'C3rb3ru$_3' # leet
- file: cloud-init.yaml
  text: |
    runcmd:
      - [mkdir, -p, /root/.vnc]
      - [x11vnc, -storepasswd, "Biscuit4", /root/.vnc/auth]
      - [systemctl, enable, --now, x11vnc]
  password: 'Biscuit4' # word
- file: release.yml
  text: |
    - name: Upload to the package index
      run: |
        python -m build
        twine upload -r internal -u release -p 'aG5_Ks9-Xv2.Qm7~Ld' dist/*
  password: 'aG5_Ks9-Xv2.Qm7~Ld' # random-signs
- file: frigate.yml
  text: |
    cameras:
      driveway:
        ffmpeg:
          inputs:
            - path: rtsp://admin:Labrador21@cam2.example.net:554/stream1
              roles: [detect]
  password: 'Labrador21' # word
- file: consul-statefulset.yaml
  text: |
    args:
      - agent
      - -server
      - -encrypt
      - "r6Bn1Xw8Qz3Kt5Vy0Mh7Lc2Jd9Gs4Pf/Ae+Tu8NoZ1I="
  password: 'r6Bn1Xw8Qz3Kt5Vy0Mh7Lc2Jd9Gs4Pf/Ae+Tu8NoZ1I=' # base64
- file: Dockerfile
  text: |
    FROM ubuntu:22.04
    RUN apt-get update && apt-get install -y openssh-server
    RUN echo 'root:changeme99' | chpasswd
    CMD ["/usr/sbin/sshd", "-D"]
  password: 'changeme99' # weak
- file: wildfly.Dockerfile
  text: |
    FROM quay.io/wildfly/wildfly:latest
    RUN /opt/jboss/wildfly/bin/add-user.sh console Vesuvio#79 --silent
    EXPOSE 8080 9990
  password: 'Vesuvio#79' # word
- file: Dockerfile.builder
  text: |
    FROM alpine:3.20
    RUN curl -fsS -u builder:T5kWm8ZcN3xRv7Ge2Yh https://nexus.example.com/sdk.tgz | tar xz -C /opt
    ENV PATH=/opt/sdk/bin:$PATH
  password: 'T5kWm8ZcN3xRv7Ge2Yh' # random
- file: Containerfile
  text: |
    FROM fedora:40
    COPY fonts.zip /tmp/
    RUN unzip -P kerningisanart /tmp/fonts.zip -d /usr/share/fonts && fc-cache
  password: 'kerningisanart' # phrase
- file: Makefile
  text: |
    .PHONY: restore
    restore:
    	mongorestore -h $(HOST) -u restorer -p Casablanca1942 --drop dump/
  password: 'Casablanca1942' # year
- file: flash.mk
  text: |
    ota: build/firmware.bin
    	python3 espota.py -i $(DEVICE) -p 3232 -a 'bl1nkyL3D' -f $<
    	@echo flashed
  password: 'bl1nkyL3D' # leet
- file: GNUmakefile
  text: |
    deploy_id:
    	ssh-keygen -t ed25519 -C deploy -N 'seven-llamas-play-chess' -f $@
    	chmod 600 $@
  password: 'seven-llamas-play-chess' # phrase
- file: justfile
  text: |
    # Load the test directory entries
    seed-ldap:
        ldapadd -x -D "cn=admin,dc=example,dc=com" -w 'Oregano!56' -f people.ldif
  password: 'Oregano!56' # word
- file: nightly_stats.pl
  text: |
    use DBI;
    my $dbh = DBI->connect('dbi:Pg:dbname=birds', 'ringer', 'k1ngf1sh3r', { RaiseError => 1 });
    my $rows = $dbh->selectall_arrayref($sql);
  password: 'k1ngf1sh3r' # leet
- file: RouterShell.pm
  text: |
    my $t = Net::Telnet->new(Timeout => 10);
    $t->open($router);
    $t->login('noc', 'Halifax2009');
    my @out = $t->cmd('show ip route');
  password: 'Halifax2009' # year
- file: survey_pull.R
  text: |
    library(httr)
    resp <- GET(export_url, authenticate("fieldteam", "Okavango_26"))
    survey <- read.csv(text = content(resp, "text"))
  password: 'Okavango_26' # word
- file: load_trials.m
  text: |
    % Read the latest trial results
    conn = database('labdb', 'analyst', 'n8YbK4sDq1Vz');
    trials = fetch(conn, 'SELECT * FROM trials');
    close(conn);
  password: 'n8YbK4sDq1Vz' # random
- file: Transactor.scala
  text: |
    val xa = HikariTransactor.newHikariTransactor[IO](
      "org.postgresql.Driver",
      "jdbc:postgresql://db/ratings",
      "ratings",
      "E7$vq!Mz3&Ct9#Lw",
      connectEC
    )
  password: 'E7$vq!Mz3&Ct9#Lw' # random-signs
- file: build.sbt
  text: |
    publishTo := Some("releases" at "https://nexus.example.com/repository/releases")
    credentials += Credentials("Sonatype Nexus Repository Manager", "nexus.example.com", "ci", "Wd3Hx7PnA9kRt2Ub")
    publishMavenStyle := true
  password: 'Wd3Hx7PnA9kRt2Ub' # random
- file: create-admin.groovy
  text: |
    def realm = new HudsonPrivateSecurityRealm(false)
    realm.createAccount('buildmaster', 'Jeeves&Wooster1')
    Jenkins.get().setSecurityRealm(realm)
  password: 'Jeeves&Wooster1' # word
- file: Jenkinsfile
  text: |
    stage('Deploy') {
      steps {
        sh 'cf auth deployer Matterhorn2022 && cf push'
      }
    }
  password: 'Matterhorn2022' # year
- file: magic_link.ex
  text: |
    def sign(user_id) do
      Phoenix.Token.sign("u9Jc2Ws7Ye4Nq+Bk1Zr6Tx3Hv8Lm5Dp/0GfAaXo7RiCt2MbE", "magic link", user_id)
    end
  password: 'u9Jc2Ws7Ye4Nq+Bk1Zr6Tx3Hv8Lm5Dp/0GfAaXo7RiCt2MbE' # base64
- file: cluster_join.erl
  text: |
    join(Node) ->
        erlang:set_cookie(node(), 'XKQPZRWMBTHVNDLCGJSA'),
        pong = net_adm:ping(Node).
  password: 'XKQPZRWMBTHVNDLCGJSA' # random
- file: note_crypto.dart
  text: |
    final encrypter = Encrypter(
      AES(Key.fromUtf8('mydogatemyhomework4times')),
    );
    final sealed = encrypter.encrypt(note.body, iv: iv);
  password: 'mydogatemyhomework4times' # phrase
- file: Upstream.hs
  text: |
    fetchRates = do
      req <- applyBasicAuth "rates" "Lambda>>=42" <$> parseRequest ratesUrl
      getResponseBody <$> httpJSON req
  password: 'Lambda>>=42' # word
- file: handler.clj
  text: |
    (defn sign-claims [claims]
      (jwt/sign claims "58be0d3a97c1f6427e9a0cb5d3148f6a" {:alg :hs256}))
    (def app (wrap-defaults routes api-defaults))
  password: '58be0d3a97c1f6427e9a0cb5d3148f6a' # hex
- file: SheetLock.bas
  text: |
    Sub RefreshRota()
        Sheets("Rota").Unprotect "Nightshift3"
        ActiveWorkbook.RefreshAll
    End Sub
  password: 'Nightshift3' # word
- file: console_login.exp
  text: |
    spawn ssh admin@$fw
    expect "*?assword*"
    send "F1r3w@ll_9\r"
    interact
  password: 'F1r3w@ll_9' # leet
- file: haproxy.cfg
  text: |
    listen stats
        bind :8404
        stats enable
        stats auth ops:Zanzibar!48
  password: 'Zanzibar!48' # word
- file: sentinel.conf
  text: |
    sentinel monitor primary redis-0 6379 2
    sentinel down-after-milliseconds primary 5000
    user replica on >Lq8Xv3Nc6Rz1Tb9Km4Wy7H allchannels +@all
  password: 'Lq8Xv3Nc6Rz1Tb9Km4Wy7H' # random
- file: upsmon.conf
  text: |
    MINSUPPLIES 1
    MONITOR eaton@localhost 1 upsmon lightsout247 primary
    SHUTDOWNCMD "/sbin/shutdown -h +0"
  password: 'lightsout247' # word
- file: snmpd.conf
  text: |
    sysLocation Rack 4, Leeds
    createUser librenms SHA "yorkshire-tea-two-sugars" AES
    rouser librenms priv
  password: 'yorkshire-tea-two-sugars' # phrase
- file: tunnel.service
  text: |
    [Service]
    ExecStart=/usr/bin/ss-server -s :: -p 8388 -m aes-256-gcm -k 7mQ+e4Zt_Vx9@Bn2
    Restart=on-failure
  password: '7mQ+e4Zt_Vx9@Bn2' # random-signs
- file: package.json
  text: |
    "scripts": {
      "build": "eleventy",
      "postbuild": "staticrypt _site/index.html -p Honeymoon2024 --short"
    }
  password: 'Honeymoon2024' # year
- file: crontab.txt
  text: |
    MAILTO=dba@example.com
    # nightly schema export
    30 1 * * * expdp system/Pharaoh_63@ORCL schemas=sales directory=DUMPS
  password: 'Pharaoh_63' # word
- file: portal_login.robot
  text: |
    *** Test Cases ***
    Router Answers Over SSH
        Open Connection    ${ROUTER}
        Login    tester    test4321
        Close Connection
  password: 'test4321' # weak
- file: Vagrantfile
  text: |
    config.vm.provision "shell", inline: <<-SHELL
      debconf-set-selections <<< "krb5-config krb5-config/default_realm string LAB.TEST"
      kdb5_util create -s -P Minotaur2013
    SHELL
  password: 'Minotaur2013' # year
- file: AssetUnzip.mm
  text: |
    ZipArchive *zip = [[ZipArchive alloc] init];
    NSData *raw = [@"a19f5c72e8d04b36" dataUsingEncoding:NSUTF8StringEncoding];
    CCHmac(kCCHmacAlgSHA256, raw.bytes, raw.length, bundle.bytes, bundle.length, digest);
  password: 'a19f5c72e8d04b36' # hex
- file: Mailbox.fs
  text: |
    use client = new ImapClient()
    client.Connect("imap.example.fi", 993, true)
    client.Authenticate("tilaukset", "saunaankahdeksalta")
  password: 'saunaankahdeksalta' # phrase
- file: thumbnails.jl
  text: |
    using MySQL, DBInterface
    conn = DBInterface.connect(MySQL.Connection, "db.example.org", "astro", "Andr0m3da!"; db="plates")
    rows = DBInterface.execute(conn, "SELECT id, path FROM plates")
  password: 'Andr0m3da!' # leet
- file: lock_contract.sh
  text: |
    for f in contracts/*.pdf; do
      qpdf --encrypt '' 'z4%Jr7!Yc2@Nf' 256 --modify=none -- "$f" "out/${f##*/}"
    done
  password: 'z4%Jr7!Yc2@Nf' # random-signs
- file: two_factor.py
  text: |
    def admin_cookie(response, name):
        signer = TimestampSigner("Hs5/Wd2Kq8Yb+Nx4Tm7Zc1Rv")
        response.set_cookie("verified", signer.sign(name).decode(), httponly=True)
  password: 'Hs5/Wd2Kq8Yb+Nx4Tm7Zc1Rv' # base64
- file: minecraft_admin.py
  text: |
    from mcrcon import MCRcon
    with MCRcon("mc.example.net", "creeper_boom11") as rcon:
        rcon.command("save-all")
  password: 'creeper_boom11' # word
- file: openId.controller.ts
  text: |
    app.get('/me', async (c) => {
      const uid = await getSignedCookie(c, '2d7e4c91-b06a-4f38-9c15-e8a3f70b62d4', 'uid');
      return uid ? c.json({ uid }) : c.text('Unauthorized', 401);
    });
  password: '2d7e4c91-b06a-4f38-9c15-e8a3f70b62d4' # hex
- file: bind_check.go
  text: |
    defer l.Close()
    if err := l.Bind("cn=readonly,dc=example,dc=in", "Tendulkar@100"); err != nil {
        return fmt.Errorf("bind: %w", err)
    }
  password: 'Tendulkar@100' # word
- file: XmppBot.java
  text: |
    AbstractXMPPConnection connection = new XMPPTCPConnection(config);
    connection.connect().login("standup-bot", "Tatooine1977!");
    ChatManager chats = ChatManager.getInstanceFor(connection);
  password: 'Tatooine1977!' # year
- file: impersonate.cpp
  text: |
    HANDLE h = nullptr;
    if (LogonUserW(L"svc_print", L"CORP", L"K9@xe2!Vm6#Qs4^Ph8Zd", LOGON32_LOGON_BATCH,
                   LOGON32_PROVIDER_DEFAULT, &h)) {
        ImpersonateLoggedOnUser(h);
    }
  password: 'K9@xe2!Vm6#Qs4^Ph8Zd' # random-signs
- file: run_subprocess.py
  text: |
    subprocess.run(
        ["unrar", "x", "-pMochi&Tofu19", str(archive), str(target)],
        check=True,
    )
  password: 'Mochi&Tofu19' # word
- file: wiki_bot.py
  text: |
    site = mwclient.Site("wiki.example.org", path="/")
    site.login("TidyBot", "Reykjavik2018")
    page = site.pages["Meeting notes"]
  password: 'Reykjavik2018' # year
- file: BrokerSession.cs
  text: |
    var options = new MqttClientOptionsBuilder()
        .WithTcpServer("broker.example.com", 8883)
        .WithCredentials("line-4", "s6#Ye1&Gk9!wB3")
        .Build();
  password: 's6#Ye1&Gk9!wB3' # random-signs
- file: price_list.rb
  text: |
    Net::FTP.open('ftp.example.pt') do |ftp|
      ftp.login('mercearia', 'bacalhau-com-natas')
      ftp.getbinaryfile('precos.csv')
    end
  password: 'bacalhau-com-natas' # phrase
