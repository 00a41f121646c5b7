- file: mail_digest.py
  text: |
    with smtplib.SMTP("smtp.example.com", 587) as server:
        server.starttls()
        server.login("digest@example.com", "Harbour2021")
        server.send_message(msg)
  password: 'Harbour2021' # year
- file: pull_invoices.py
  text: |
    ftp = ftplib.FTP_TLS("files.example.net")
    ftp.login("acct_sync", "ledger#441x")
    ftp.prot_p()
    ftp.cwd("/outgoing")
  password: 'ledger#441x' # word
- file: jira_export.py
  text: |
    resp = requests.get(
        f"{BASE}/rest/api/2/search",
        params={"jql": jql},
        auth=("reporter", "vT7qLm2XcR9bHw4e"),
    )
  password: 'vT7qLm2XcR9bHw4e' # random
- file: graph_loader.py
  text: |
    from neo4j import GraphDatabase, basic_auth

    driver = GraphDatabase.driver(URI, auth=basic_auth("neo4j", "gr4phM4st3r"))
    driver.verify_connectivity()
  password: 'gr4phM4st3r' # leet
- file: directory_sync.py
  text: |
    conn = ldap.initialize("ldaps://dc1.corp.example")
    conn.set_option(ldap.OPT_REFERRALS, 0)
    conn.simple_bind_s("cn=sync,ou=svc,dc=corp,dc=example", "Autumn2019!")
  password: 'Autumn2019!' # year
- file: unsubscribe_links.py
  text: |
    from itsdangerous import URLSafeTimedSerializer

    serializer = URLSafeTimedSerializer("pebble-orchid-tandem-frost")
    link = serializer.dumps(user.email, salt="unsubscribe")
  password: 'pebble-orchid-tandem-frost' # phrase
- file: field_crypto.py
  text: |
    from cryptography.fernet import Fernet

    box = Fernet(b"q3Zr8Lw1nVd5TyB0hKc7XmP2sGf9JuA4eRo6iYxN_Ck=")
    row.iban = box.encrypt(iban.encode())
  password: 'q3Zr8Lw1nVd5TyB0hKc7XmP2sGf9JuA4eRo6iYxN_Ck=' # base64
- file: inbox_poller.py
  text: |
    def open_inbox():
        box = imaplib.IMAP4_SSL(IMAP_HOST)
        box.login(MAILBOX, 'xkqz7Fh!2mWp$d')
        box.select('INBOX')
        return box
  password: 'xkqz7Fh!2mWp$d' # random-signs
- file: order_consumer.py
  text: |
    params = pika.ConnectionParameters(
        "mq.internal", 5672, "/orders",
        pika.PlainCredentials("orders", "bunnyhop77"),
    )
    channel = pika.BlockingConnection(params).channel()
  password: 'bunnyhop77' # word
- file: greenhouse_sensor.py
  text: |
    wlan = network.WLAN(network.STA_IF)
    wlan.active(True)
    wlan.connect("Allotment-2G", "tomatoesneedwater")
    while not wlan.isconnected():
        time.sleep(0.5)
  password: 'tomatoesneedwater' # phrase
- file: webhook_verify.py
  text: |
    def is_valid(body, header):
        mac = hmac.new(b"9f3c71be04a85d26e7b1c40f58d92a63", body, hashlib.sha256)
        return hmac.compare_digest(mac.hexdigest(), header)
  password: '9f3c71be04a85d26e7b1c40f58d92a63' # hex
- file: switch_backup.py
  text: |
    SWITCHES = [
        ("10.20.0.2", "netops", "C0r3Sw!tch"),
    ]
    for host, user, pw in SWITCHES:
        save_running_config(host, user, pw)
  password: 'C0r3Sw!tch' # leet
- file: legacy_console.py
  text: |
    child = pexpect.spawn("ssh operator@pdu-3.lab.example")
    child.expect("assword:")
    child.sendline("rackroom_12")
    child.expect("apc>")
  password: 'rackroom_12' # word
- file: bootstrap_admin.py
  text: |
    User = get_user_model()
    if not User.objects.filter(username="admin").exists():
        User.objects.create_superuser("admin", "admin@example.org", "admin12345")
  password: 'admin12345' # weak
- file: payslip_reader.py
  text: |
    reader = PdfReader(path)
    if reader.is_encrypted:
        reader.decrypt("Okafor1987")
    pages = [p.extract_text() for p in reader.pages]
  password: 'Okafor1987' # year
- file: warehouse_oracle.py
  text: |
    dsn = cx_Oracle.makedsn("ora-dw", 1521, service_name="DWH")
    con = cx_Oracle.connect("etl_reader", "Hn4Rk8sWz2Qe", dsn)
    cur = con.cursor()
  password: 'Hn4Rk8sWz2Qe' # random
- file: app.js
  text: |
    const app = express();
    app.use(express.json());
    app.use(cookieParser('muffin-walrus-cobalt'));
    app.use('/api', routes);
  password: 'muffin-walrus-cobalt' # phrase
- file: issueSession.js
  text: |
    function issueSession(user) {
      return jwt.sign({ sub: user.id }, 'Zp8$wN3^kLq6@Rt1vB', { expiresIn: '2h' });
    }
  password: 'Zp8$wN3^kLq6@Rt1vB' # random-signs
- file: sequelize.js
  text: |
    const { Sequelize } = require('sequelize');
    module.exports = new Sequelize('bookshop', 'shop_rw', 'paperback$58', {
      host: 'db',
      dialect: 'mysql',
    });
  password: 'paperback$58' # word
- file: draftStorage.js
  text: |
    export function saveDraft(draft) {
      const blob = CryptoJS.AES.encrypt(JSON.stringify(draft), "dr4ftV@ult").toString();
      localStorage.setItem("draft", blob);
    }
  password: 'dr4ftV@ult' # leet
- file: koa-server.js
  text: |
    const app = new Koa();
    const ring = new Keygrip(['u8JcD2yPq5VnLx7GaT3mEw9K'], 'sha256');
    app.use(attachCookies(ring));
  password: 'u8JcD2yPq5VnLx7GaT3mEw9K' # random
- file: mongo-init.js
  text: |
    db = db.getSiblingDB('admin');
    db.auth('root', 'Mongoose2020');
    db.getSiblingDB('catalog').createCollection('items');
  password: 'Mongoose2020' # year
- file: checkout.cy.js
  text: |
    beforeEach(() => {
      cy.visit('/signin');
      cy.login('buyer@example.com', 'Trolley#19');
    });
  password: 'Trolley#19' # word
- file: cameraSnapshot.js
  text: |
    const xhr = new XMLHttpRequest();
    xhr.open('GET', '/ISAPI/Streaming/channels/101/picture', true, 'admin', 'qwerty1234');
    xhr.responseType = 'blob';
    xhr.send();
  password: 'qwerty1234' # weak
- file: signPayload.mjs
  text: |
    export const sign = (body) =>
      crypto
        .createHmac('sha256', 'c81e5a07d94f3b62a0e7f19c4d385b76e2a9104fdc63b857')
        .update(body)
        .digest('hex');
  password: 'c81e5a07d94f3b62a0e7f19c4d385b76e2a9104fdc63b857' # hex
- file: queueClient.js
  text: |
    const client = redis.createClient(6379, 'cache.internal');
    client.auth('fK2m9XbQ7rLs4TzW', (err) => {
      if (err) throw err;
    });
  password: 'fK2m9XbQ7rLs4TzW' # random
- file: liveFeed.js
  text: |
    const stomp = Stomp.over(new WebSocket(FEED_URL));
    stomp.connect('dashboard', 'ticker!tape9', onConnected, onError);
    stomp.debug = null;
  password: 'ticker!tape9' # word
- file: seedUsers.js
  text: |
    exports.seed = async (knex) => {
      const hash = await bcrypt.hash('Wellington2023!', 10);
      await knex('users').insert({ email: 'owner@example.com', hash });
    };
  password: 'Wellington2023!' # year
- file: session.service.ts
  text: |
    async verify(raw: string) {
      const material = new TextEncoder().encode('Yk3vR8tNq1Lw6ZbHs0Xe5MdJ9uCa2PfG7oVi4TnKxQs=');
      const { payload } = await jwtVerify(raw, material);
      return payload;
    }
  password: 'Yk3vR8tNq1Lw6ZbHs0Xe5MdJ9uCa2PfG7oVi4TnKxQs=' # base64
- file: admin.e2e.ts
  text: |
    test('opens the back office', async ({ page }) => {
      const signIn = new SignInPage(page);
      await signIn.submit('ops@example.com', 'B@ck0ff1ce');
      await expect(page).toHaveURL(/dashboard/);
    });
  password: 'B@ck0ff1ce' # leet
- file: pocketbase.ts
  text: |
    const pb = new PocketBase(PB_URL);
    await pb.collection('users').authWithPassword('cron@example.com', 'lantern.moose.gravel');
    export default pb;
  password: 'lantern.moose.gravel' # phrase
- file: cassandra.provider.ts
  text: |
    const client = new Client({
      contactPoints: ['cass-1', 'cass-2'],
      localDataCenter: 'dc1',
      authProvider: new auth.PlainTextAuthProvider('metrics', 'G7#tq9!Vd2xL'),
    });
  password: 'G7#tq9!Vd2xL' # random-signs
- file: orders.spec.ts
  text: |
    const res = await request(app.getHttpServer())
      .get('/internal/orders')
      .auth('monitor', 'watchdog_808')
      .expect(200);
  password: 'watchdog_808' # word
- file: vault-file.ts
  text: |
    export function openExport(buf: Buffer, salt: Buffer, iv: Buffer) {
      const derived = scryptSync('SilentBadgerEatsPlums', salt, 32);
      const d = createDecipheriv('aes-256-cbc', derived, iv);
      return Buffer.concat([d.update(buf), d.final()]);
    }
  password: 'SilentBadgerEatsPlums' # phrase
- file: arango.ts
  text: |
    const db = new Database({ url: process.env.ARANGO_URL });
    db.useBasicAuth('root', 'Avocado2022');
    export const edges = db.collection('follows');
  password: 'Avocado2022' # year
- file: apiHeaders.ts
  text: |
    export const headers: HeadersInit = {
      Accept: 'application/json',
      Authorization: 'Basic ' + btoa('kiosk:r5WnB8cZt3YhK6'),
    };
  password: 'r5WnB8cZt3YhK6' # random
- file: cookieSigner.ts
  text: |
    import { sign } from 'cookie-signature';

    export const signedId = (id: string): string => 's:' + sign(id, 'gingersnap42!');
  password: 'gingersnap42!' # word
- file: notify.go
  text: |
    func send(to string, msg []byte) error {
        a := smtp.PlainAuth("", "alerts@example.com", "nqvhxkrtbwzmjdle", "smtp.example.com")
        return smtp.SendMail("smtp.example.com:587", a, from, []string{to}, msg)
    }
  password: 'nqvhxkrtbwzmjdle' # random
- file: store.go
  text: |
    import "github.com/gorilla/sessions"

    var store = sessions.NewCookieStore([]byte("5be2d08a7c14f963b0d7e41a92c6f385"))
  password: '5be2d08a7c14f963b0d7e41a92c6f385' # hex
- file: grafana_client.go
  text: |
    req, _ := http.NewRequest(http.MethodGet, base+"/api/search", nil)
    req.SetBasicAuth("admin", "D4shb0ard$")
    resp, err := http.DefaultClient.Do(req)
  password: 'D4shb0ard$' # leet
- file: db.go
  text: |
    func open() (*sql.DB, error) {
        return sql.Open("mysql", "fleet:Diesel2018@tcp(db:3306)/fleet?parseTime=true")
    }
  password: 'Diesel2018' # year
- file: router.go
  text: |
    r := gin.Default()
    admin := r.Group("/admin", gin.BasicAuth(gin.Accounts{
        "marta": "sunflower*63",
    }))
  password: 'sunflower*63' # word
- file: claims.go
  text: |
    t := jwt.NewWithClaims(jwt.SigningMethodHS256, claims)
    signed, err := t.SignedString([]byte("m%4Qx!8Ldz&Vp2Rc#7Hy"))
    if err != nil {
        return "", err
    }
  password: 'm%4Qx!8Ldz&Vp2Rc#7Hy' # random-signs
- file: bus.go
  text: |
    nc, err := nats.Connect(natsURL,
        nats.Name("billing"),
        nats.UserInfo("billing", "copper-kettle-violin-9"),
    )
  password: 'copper-kettle-violin-9' # phrase
- file: clientcert.go
  text: |
    raw, _ := os.ReadFile("merchant.p12")
    priv, cert, err := pkcs12.Decode(raw, "merchant@551")
    if err != nil {
        log.Fatal(err)
    }
  password: 'merchant@551' # word
- file: objectstore.go
  text: |
    mc, err := minio.New("minio:9000", &minio.Options{
        Creds:  credentials.NewStaticV4("uploader", "t0Bq7Kx/Wm3Ze9Lr+Ya5Nc1Hv8Sd2Gp6Uf4Jo0Xi", ""),
        Secure: true,
    })
  password: 't0Bq7Kx/Wm3Ze9Lr+Ya5Nc1Hv8Sd2Gp6Uf4Jo0Xi' # base64
- file: mailer.go
  text: |
    m.SetBody("text/html", body)
    d := gomail.NewDialer("mail.example.org", 465, "noreply", "Jd6sP9wEk3Ub")
    return d.DialAndSend(m)
  password: 'Jd6sP9wEk3Ub' # random
- file: people_lookup.go
  text: |
    defer l.Close()
    if err := l.Bind("uid=reader,ou=system", "letmein99"); err != nil {
        return nil, err
    }
  password: 'letmein99' # weak
- file: outbox.rs
  text: |
    let mailer = SmtpTransport::relay("smtp.example.com")?
        .credentials(Credentials::new("bot".to_owned(), "Ferris2024#".to_owned()))
        .build();
    mailer.send(&email)?;
  password: 'Ferris2024#' # year
- file: upstream.rs
  text: |
    let body = client
        .get(url)
        .basic_auth("indexer", Some("cr4bC4k3s!"))
        .send()
        .await?;
  password: 'cr4bC4k3s!' # leet
- file: auth.rs
  text: |
    pub fn issue(claims: &Claims) -> Result<String> {
        let enc = EncodingKey::from_secret(b"Lq8Zr2Vx5Nb7Kd1Tm4Wc9Hs");
        Ok(encode(&Header::default(), claims, &enc)?)
    }
  password: 'Lq8Zr2Vx5Nb7Kd1Tm4Wc9Hs' # random
- file: tls_listener.rs
  text: |
    let der = std::fs::read("identity.pfx")?;
    let identity = Identity::from_pkcs12(&der, "anchor&chain7")?;
    let acceptor = TlsAcceptor::new(identity)?;
  password: 'anchor&chain7' # word
- file: telemetry.rs
  text: |
    let mut opts = MqttOptions::new("pump-7", "broker.local", 1883);
    opts.set_keep_alive(Duration::from_secs(15));
    opts.set_credentials("pump", "river_stone_maple_owl");
    let (client, eventloop) = AsyncClient::new(opts, 10);
  password: 'river_stone_maple_owl' # phrase
- file: mac.rs
  text: |
    let mut mac = Hmac::<Sha256>::new_from_slice(
        b"e47a09c3f15d8b26940ce3a7d1f8652b0b9e74c2a6d35f18c07e92b4a1d6f3e8",
    )?;
    mac.update(payload);
  password: 'e47a09c3f15d8b26940ce3a7d1f8652b0b9e74c2a6d35f18c07e92b4a1d6f3e8' # hex
- file: cache_db.rs
  text: |
    let conn = Connection::open(dir.join("notes.db"))?;
    conn.execute_batch("CREATE TABLE IF NOT EXISTS notes (body BLOB)")?;
    let mc = new_magic_crypt!("8w!Tz#Kp4@nXe", 256);
    let sealed = mc.encrypt_str_to_base64(note);
  password: '8w!Tz#Kp4@nXe' # random-signs
- file: fetch_mail.rs
  text: |
    let client = imap::connect((domain, 993), domain, &tls)?;
    let mut session = client
        .login("helpdesk", "Tickets4days")
        .map_err(|e| e.0)?;
  password: 'Tickets4days' # word
- file: ReportDao.java
  text: |
    private Connection connect() throws SQLException {
        return DriverManager.getConnection(
            "jdbc:postgresql://pg01:5432/reports", "reports", "Quarterly2017");
    }
  password: 'Quarterly2017' # year
- file: TlsContextFactory.java
  text: |
    KeyStore ks = KeyStore.getInstance("PKCS12");
    try (InputStream in = new FileInputStream("gateway.p12")) {
        ks.load(in, "g@t3w4yJKS".toCharArray());
    }
  password: 'g@t3w4yJKS' # leet
- file: ProxySetup.java
  text: |
    BasicCredentialsProvider provider = new BasicCredentialsProvider();
    provider.setCredentials(AuthScope.ANY,
        new UsernamePasswordCredentials("svc_crawler", "Wb5yN2fQx8Dk3R"));
  password: 'Wb5yN2fQx8Dk3R' # random
- file: JwtIssuer.java
  text: |
    return Jwts.builder()
        .setSubject(user.getName())
        .signWith(SignatureAlgorithm.HS256, "Rm7xK2pVw9Lc4ZtQe1Hn6BdYs3Ju8Ga5XoT0iNfMkWA=")
        .compact();
  password: 'Rm7xK2pVw9Lc4ZtQe1Hn6BdYs3Ju8Ga5XoT0iNfMkWA=' # base64
- file: ShipmentListener.java
  text: |
    ConnectionFactory factory = new ActiveMQConnectionFactory(BROKER_URL);
    Connection connection = factory.createConnection("shipping", "pallet-jack22");
    connection.start();
  password: 'pallet-jack22' # word
- file: ArchiveExtractor.java
  text: |
    public void extract(Path target) throws IOException {
        try (ZipFile zip = new ZipFile("statements.zip", "Lisbon@2016".toCharArray())) {
            zip.extractAll(target.toString());
        }
    }
  password: 'Lisbon@2016' # year
- file: SecurityConfig.java
  text: |
    @Bean
    TextEncryptor textEncryptor() {
        return Encryptors.text("purple-anvil-drifts-north", salt);
    }
  password: 'purple-anvil-drifts-north' # phrase
- file: InventoryApiIT.java
  text: |
    given()
        .auth().preemptive().basic("tester", "test12345")
        .when().get("/inventory")
        .then().statusCode(200);
  password: 'test12345' # weak
- file: ClusterHolder.java
  text: |
    CqlSession session = CqlSession.builder()
        .withLocalDatacenter("eu1")
        .withAuthCredentials("events", "k^9Fv2*Ys7!qJm4Z")
        .build();
  password: 'k^9Fv2*Ys7!qJm4Z' # random-signs
- file: ShareReader.java
  text: |
    Connection c = smb.connect("fileserver01");
    AuthenticationContext ac = new AuthenticationContext("scanner", "Toner&Paper3".toCharArray(), "CORP");
    DiskShare share = (DiskShare) c.authenticate(ac).connectShare("scans");
  password: 'Toner&Paper3' # word
- file: CardCipher.java
  text: |
    Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
    byte[] raw = HexFormat.of().parseHex("A47F0C92D63B18E5F7029BC4E81D5A36");
    cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(raw, "AES"));
  password: 'A47F0C92D63B18E5F7029BC4E81D5A36' # hex
- file: DatabaseFactory.kt
  text: |
    fun init() {
        Database.connect(JDBC_URL, "org.postgresql.Driver", "recipes", "paprika#204")
        transaction { SchemaUtils.create(Recipes) }
    }
  password: 'paprika#204' # word
- file: AuthInterceptor.kt
  text: |
    override fun intercept(chain: Interceptor.Chain): Response {
        val request = chain.request().newBuilder()
            .header("Authorization", Credentials.basic("android", "z3HcT7mKa9PwX2vL"))
            .build()
        return chain.proceed(request)
    }
  password: 'z3HcT7mKa9PwX2vL' # random
- file: Security.kt
  text: |
    jwt("api") {
        verifier(JWT.require(Algorithm.HMAC256("kt0r_r0ck5!")).withIssuer(issuer).build())
        validate { JWTPrincipal(it.payload) }
    }
  password: 'kt0r_r0ck5!' # leet
- file: JournalDatabase.kt
  text: |
    val db = Room.databaseBuilder(context, Journal::class.java, "journal.db")
        .openHelperFactory(SupportFactory("quietmorningblacktea".toByteArray()))
        .build()
  password: 'quietmorningblacktea' # phrase
- file: PushCertificates.kt
  text: |
    val apns = ApnsClientBuilder()
        .setApnsServer(ApnsClientBuilder.PRODUCTION_APNS_HOST)
        .setClientCredentials(File("push.p12"), "Pigeon2022!")
        .build()
  password: 'Pigeon2022!' # year
- file: Migrations.kt
  text: |
    Flyway.configure()
        .dataSource(url, "migrator", "T4&hb8#Nr2@wQz")
        .load()
        .migrate()
  password: 'T4&hb8#Nr2@wQz' # random-signs
- file: Sessions.kt
  text: |
    install(Sessions) {
        cookie<Cart>("cart") {
            transform(SessionTransportTransformerMessageAuthentication(hex("7d20b9e6c4a1f83507de6b92a4c1")))
        }
    }
  password: '7d20b9e6c4a1f83507de6b92a4c1' # hex
- file: EmailSender.cs
  text: |
    using var client = new SmtpClient("smtp.example.com", 587);
    client.EnableSsl = true;
    client.Credentials = new NetworkCredential("hr@example.com", "Welcome2020!");
    await client.SendMailAsync(message);
  password: 'Welcome2020!' # year
- file: CertificateLoader.cs
  text: |
    var path = Path.Combine(env.ContentRootPath, "signing.pfx");
    var cert = new X509Certificate2(path, "S1gn1ngC3rt", X509KeyStorageFlags.MachineKeySet);
    builder.AddSigningCredential(cert);
  password: 'S1gn1ngC3rt' # leet
- file: SftpUploader.cs
  text: |
    using var stream = File.OpenRead(path);
    using (var sftp = new SftpClient("sftp.example.net", 22, "payroll", "bX4nV9qRt6Lm2JcY8s"))
    {
        sftp.Connect();
    }
  password: 'bX4nV9qRt6Lm2JcY8s' # random
- file: DbInitializer.cs
  text: |
    var admin = new ApplicationUser { UserName = "admin@example.com" };
    var result = await userManager.CreateAsync(admin, "Clinic$Admin1");
    if (result.Succeeded)
        await userManager.AddToRoleAsync(admin, "Administrator");
  password: 'Clinic$Admin1' # word
- file: Startup.cs
  text: |
    var bytes = Encoding.UTF8.GetBytes(
        "the-quick-otter-builds-a-dam-at-dawn");
    var creds = new SigningCredentials(new SymmetricSecurityKey(bytes), SecurityAlgorithms.HmacSha256);
  password: 'the-quick-otter-builds-a-dam-at-dawn' # phrase
- file: AdLookup.cs
  text: |
    public SearchResult Find(string sam) {
        var root = new DirectoryEntry("LDAP://corp.example", @"CORP\svc_lookup", "Forest!Trust8");
        return new DirectorySearcher(root, $"(sAMAccountName={sam})").FindOne();
    }
  password: 'Forest!Trust8' # word
- file: SaveGame.cs
  text: |
    using var aes = Aes.Create();
    using var kdf = new Rfc2898DeriveBytes("p7@Lw!3cYx#9Ge", salt, 10000);
    var encryptor = aes.CreateEncryptor(kdf.GetBytes(32), kdf.GetBytes(16));
  password: 'p7@Lw!3cYx#9Ge' # random-signs
- file: BlobGateway.cs
  text: |
    var service = new BlobServiceClient(endpoint,
        new StorageSharedKeyCredential("mediastore", "Vn5Qe8Tz1Kc4Xr7Lb0Hw3Ms6Jd9Ya2Pg+Uf5Oi8Nt1Rk4Zx7Cv0Bq3/Ew6Sl9Dh2Gm5Ay8Fj1Ip4Wu7Lo0Tc3Q=="));
    var container = service.GetBlobContainerClient("thumbs");
  password: 'Vn5Qe8Tz1Kc4Xr7Lb0Hw3Ms6Jd9Ya2Pg+Uf5Oi8Nt1Rk4Zx7Cv0Bq3/Ew6Sl9Dh2Gm5Ay8Fj1Ip4Wu7Lo0Tc3Q==' # base64
- file: MqttBridge.cs
  text: |
    var options = new MqttClientOptionsBuilder()
        .WithTcpServer("broker.plant.local")
        .WithCredentials("line4", "conveyor55")
        .Build();
  password: 'conveyor55' # word
- file: stock_db.c
  text: |
    MYSQL *con = mysql_init(NULL);
    if (!mysql_real_connect(con, "localhost", "stock", "Forklift2015", "depot", 0, NULL, 0)) {
        fprintf(stderr, "%s\n", mysql_error(con));
        return 1;
    }
  password: 'Forklift2015' # year
- file: fw_upload.c
  text: |
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_URL, "ftp://builder:f1rmw4r3Up@ftp.example.com/fw.bin");
    res = curl_easy_perform(curl);
  password: 'f1rmw4r3Up' # leet
- file: amqp_publish.c
  text: |
    amqp_socket_open(sock, host, 5672);
    amqp_login(conn, "/", 0, 131072, 0, AMQP_SASL_METHOD_PLAIN, "meter", "Ux7eK3gBn9Zr");
    amqp_channel_open(conn, 1);
  password: 'Ux7eK3gBn9Zr' # random
- file: bundle.c
  text: |
    PKCS12 *p12 = d2i_PKCS12_fp(fp, NULL);
    if (!PKCS12_parse(p12, "terminal_0419", &pkey, &cert, &ca)) {
        ERR_print_errors_fp(stderr);
    }
  password: 'terminal_0419' # word
- file: counters.c
  text: |
    redisContext *c = redisConnect("127.0.0.1", 6379);
    redisReply *r = redisCommand(c, "AUTH %s", "3fa8c1d70e9b4625a8f0d3c7");
    freeReplyObject(r);
  password: '3fa8c1d70e9b4625a8f0d3c7' # hex
- file: pico_net.c
  text: |
    cyw43_arch_enable_sta_mode();
    if (cyw43_arch_wifi_connect_timeout_ms("Shed", "twodogsonecat", CYW43_AUTH_WPA2_AES_PSK, 30000)) {
        printf("failed to connect\n");
    }
  password: 'twodogsonecat' # phrase
- file: thermostat.cpp
  text: |
    void setup() {
      Serial.begin(115200);
      WiFi.begin("Fischer-Home", "Schnuffel2014");
      while (WiFi.status() != WL_CONNECTED) delay(250);
    }
  password: 'Schnuffel2014' # year
- file: ScoreRepository.cpp
  text: |
    sql::Driver *driver = get_driver_instance();
    std::unique_ptr<sql::Connection> con(driver->connect("tcp://db:3306", "game", "h1ghSc0r3#"));
    con->setSchema("arcade");
  password: 'h1ghSc0r3#' # leet
- file: mainwindow.cpp
  text: |
    QSqlDatabase db = QSqlDatabase::addDatabase("QPSQL");
    db.setDatabaseName("library");
    if (!db.open("librarian", "dewey.decimal9"))
        qWarning() << db.lastError().text();
  password: 'dewey.decimal9' # word
- file: rest_probe.cpp
  text: |
    auto r = cpr::Get(cpr::Url{endpoint},
                      cpr::Authentication{"probe", "N2v$8Rk!x5Tq_7Wd", cpr::AuthMode::BASIC});
    return r.status_code == 200;
  password: 'N2v$8Rk!x5Tq_7Wd' # random-signs
- file: portal.cpp
  text: |
    WiFi.mode(WIFI_AP);
    WiFi.softAP("Feeder-Setup", "12345678a");
    server.begin();
  password: '12345678a' # weak
- file: license_check.cc
  text: |
    auto verifier = jwt::verify()
        .allow_algorithm(jwt::algorithm::hs256{"Ce6Yh1Mz8Qa4Ws7Rk3Dv"})
        .with_issuer("licensing");
    verifier.verify(decoded);
  password: 'Ce6Yh1Mz8Qa4Ws7Rk3Dv' # random
- file: connect.php
  text: |
    <?php
    $link = mysqli_connect('localhost', 'parish_web', 'Candle$tick12', 'parish');
    mysqli_set_charset($link, 'utf8mb4');
  password: 'Candle$tick12' # word
- file: Database.php
  text: |
    $dsn = 'mysql:host=localhost;dbname=rentals;charset=utf8mb4';
    $this->pdo = new PDO($dsn, 'rentals', '}q7Zf;2Lm)x9', [
        PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION,
    ]);
  password: '}q7Zf;2Lm)x9' # random-signs
- file: feed_push.php
  text: |
    $ftp = ftp_ssl_connect('ftp.example.com');
    ftp_login($ftp, 'listings', 'Marbella2019');
    ftp_pasv($ftp, true);
    ftp_put($ftp, 'feed.xml', $local, FTP_BINARY);
  password: 'Marbella2019' # year
- file: VoucherCodec.php
  text: |
    public function encode(string $code, string $iv): string
    {
        return openssl_encrypt($code, 'aes-256-cbc', 'v0uch3r$4lt', 0, $iv);
    }
  password: 'v0uch3r$4lt' # leet
- file: ipn_listener.php
  text: |
    $body = file_get_contents('php://input');
    $expected = hash_hmac('sha512', $body, 'b6019de4a7c25f83e1d94b07c6a38f52d0e71a94');
    if (!hash_equals($expected, $_SERVER['HTTP_HMAC'])) exit;
  password: 'b6019de4a7c25f83e1d94b07c6a38f52d0e71a94' # hex
- file: UserSeeder.php
  text: |
    $owner = User::firstWhere('email', 'owner@example.com');
    $hash = Hash::make('iloveyou22');
    $this->applyHash($owner, $hash);
  password: 'iloveyou22' # weak
- file: DeployTask.php
  text: |
    $ssh = new SSH2('web2.example.com');
    if (!$ssh->login('deploy', 'Granite-Falcon-Teacup4')) {
        throw new RuntimeException('Login failed');
    }
  password: 'Granite-Falcon-Teacup4' # phrase
- file: bounces.php
  text: |
    $mailbox = '{mail.example.com:993/imap/ssl}INBOX';
    $imap = imap_open($mailbox, 'bounces@example.com', 'sY8dF3kWq6Ae1Z');
    $ids = imap_search($imap, 'UNSEEN');
  password: 'sY8dF3kWq6Ae1Z' # random
- file: crm_client.rb
  text: |
    req = Net::HTTP::Get.new(uri)
    req.basic_auth 'integrations', 'pipeline+360'
    res = Net::HTTP.start(uri.host, uri.port, use_ssl: true) { |h| h.request(req) }
  password: 'pipeline+360' # word
- file: invite_verifier.rb
  text: |
    def verifier
      @verifier ||= ActiveSupport::MessageVerifier.new('0c7e4b91a5f3d862e09b7a14c5d8f236b1a94e70d3c6852f', digest: 'SHA256')
    end
  password: '0c7e4b91a5f3d862e09b7a14c5d8f236b1a94e70d3c6852f' # hex
- file: nightly_mail.rb
  text: |
    smtp = Net::SMTP.new('smtp.example.com', 587)
    smtp.start('example.com', 'reports', 'Rubicon2021$', :login) do |s|
      s.send_message(body, from, to)
    end
  password: 'Rubicon2021$' # year
- file: wallet_pass.rb
  text: |
    data = File.binread(Rails.root.join('certs/wallet.p12'))
    p12 = OpenSSL::PKCS12.new(data, 'w4ll3tP@ss')
    signature = OpenSSL::PKCS7.sign(p12.certificate, p12.key, manifest)
  password: 'w4ll3tP@ss' # leet
- file: sidekiq_web.rb
  text: |
    Sidekiq::Web.use Rack::Auth::Basic do |*given|
      given == ['ops', 'marble-goose-trumpet']
    end
  password: 'marble-goose-trumpet' # phrase
- file: embed_link.rb
  text: |
    payload = { resource: { dashboard: 7 }, exp: 10.minutes.from_now.to_i }
    signed = JWT.encode payload, 'Gx2Pn7Lc9Vt4Bm6Qz1Kr8Yd', 'HS256'
    "#{SITE}/embed/dashboard/#{signed}"
  password: 'Gx2Pn7Lc9Vt4Bm6Qz1Kr8Yd' # random
- file: carrier_rates.rb
  text: |
    conn = Faraday.new(url: RATES_URL) do |f|
      f.request :authorization, :basic, 'shop_881', 'parcel!post5'
      f.response :json
    end
  password: 'parcel!post5' # word
- file: CatalogService.swift
  text: |
    var headers = HTTPHeaders()
    let login = Data("ios-app:Cupertino2020".utf8).base64EncodedString()
    headers.add(name: "Authorization", value: "Basic \(login)")
  password: 'Cupertino2020' # year
- file: configure.swift
  text: |
    public func configure(_ app: Application) throws {
        app.jwt.signers.use(.hs256(key: Environment.get("SIGNING") ?? "e9!Mq4#Zt7&Bx2Lk"))
        try routes(app)
    }
  password: 'e9!Mq4#Zt7&Bx2Lk' # random-signs
- file: NotesStore.swift
  text: |
    var config = Configuration()
    config.prepareDatabase { db in
        try db.usePassphrase("amber fjord nickel swan")
    }
  password: 'amber fjord nickel swan' # phrase
- file: RequestSigner.swift
  text: |
    func signature(for body: Data) -> Data {
        let raw = Data(base64Encoded: "Jt6Wc1Xn8Re3Kq5Zb0Lm7w==")!
        return Data(HMAC<SHA256>.authenticationCode(for: body, using: SymmetricKey(data: raw)))
    }
  password: 'Jt6Wc1Xn8Re3Kq5Zb0Lm7w==' # base64
- file: OnboardingUITests.swift
  text: |
    let field = app.secureTextFields.firstMatch
    field.tap()
    field.typeText("Seahorse!47")
    app.buttons["Continue"].tap()
  password: 'Seahorse!47' # word
- file: ratelimit.lua
  text: |
    local red = redis:new()
    assert(red:connect("127.0.0.1", 6379))
    local ok, err = red:auth("m00nL1ght#")
    if not ok then return ngx.exit(500) end
  password: 'm00nL1ght#' # leet
- file: highscores.lua
  text: |
    local env = require("luasql.mysql").mysql()
    local con = assert(env:connect("realm", "gameserver", "dragonfire88", "127.0.0.1"))
    local cur = con:execute("SELECT name, score FROM ranks")
  password: 'dragonfire88' # word
- file: access.lua
  text: |
    local jwt = require "resty.jwt"
    local obj = jwt:verify("a5RwE8uJp2Xs6NfH9c", ngx.var.cookie_sid)
    if not obj.verified then ngx.exit(401) end
  password: 'a5RwE8uJp2Xs6NfH9c' # random
- file: init.lua
  text: |
    -- NodeMCU door sensor
    m = mqtt.Client("door-1", 120, "hass", "Letterbox2018")
    m:connect("192.168.1.10", 1883, false, on_connect)
  password: 'Letterbox2018' # year
- file: signed_url.lua
  text: |
    local msg = ngx.var.uri .. ngx.var.arg_expires
    local digest = ngx.hmac_sha1("ZkP4x9Tq+Lw2Vn7Rb5Hc8Ys1Md6Ge3Ja", msg)
    return ngx.encode_base64(digest)
  password: 'ZkP4x9Tq+Lw2Vn7Rb5Hc8Ys1Md6Ge3Ja' # base64
- file: dump_nightly.sh
  text: |
    #!/bin/sh
    stamp=$(date +%F)
    mysqldump -u backup -pNightowl_73 --single-transaction shop | gzip > "/srv/dumps/$stamp.sql.gz"
  password: 'Nightowl_73' # word
- file: push_release.sh
  text: |
    set -euo pipefail
    tar czf site.tgz dist/
    sshpass -p 'D3pl0y!t' scp site.tgz deploy@web1.example.com:/tmp/
  password: 'D3pl0y!t' # leet
- file: add_kiosk_user.sh
  text: |
    useradd -m -s /bin/bash kiosk
    echo 'kiosk:Lobby2023' | chpasswd
    usermod -aG video kiosk
  password: 'Lobby2023' # year
- file: registry_login.sh
  text: |
    docker build -t "$IMAGE" .
    echo "Qh7Tn2Xw9Kb4Lr6Vz3Mc" | docker login registry.example.com -u ci --password-stdin
    docker push "$IMAGE"
  password: 'Qh7Tn2Xw9Kb4Lr6Vz3Mc' # random
- file: mount_archive.sh
  text: |
    DEV=/dev/sdb1
    printf '%s' 'saddle-comet-ivory-plank-mist' | cryptsetup open "$DEV" archive -d -
    mount /dev/mapper/archive /mnt/archive
  password: 'saddle-comet-ivory-plank-mist' # phrase
- file: reindex.sh
  text: |
    for idx in products reviews; do
      curl -sS -u 'elastic:Xr=4kP+9vWq*2LmT' -XPOST "$ES/$idx/_refresh"
    done
  password: 'Xr=4kP+9vWq*2LmT' # random-signs
- file: flush_cache.sh
  text: |
    echo "Flushing page cache"
    redis-cli -h cache01 -a 82d5f0b7c93e41a6d80f27b5e9c4a163 -n 2 FLUSHDB
    echo done
  password: '82d5f0b7c93e41a6d80f27b5e9c4a163' # hex
- file: power_cycle.sh
  text: |
    while read -r bmc; do
      ipmitool -I lanplus -H "$bmc" -U ADMIN -P coldaisle#4 chassis power cycle
    done < nodes.txt
  password: 'coldaisle#4' # word
- file: seal_logs.sh
  text: |
    cd /var/log/app
    tar cz . | openssl enc -aes-256-cbc -pbkdf2 -k 'OwlsAreNotWhatTheySeem' -out /backup/logs.enc
    find . -mtime +30 -delete
  password: 'OwlsAreNotWhatTheySeem' # phrase
- file: rabbit_setup.sh
  text: |
    rabbitmqctl add_vhost jobs
    rabbitmqctl add_user worker carrot4cake
    rabbitmqctl set_permissions -p jobs worker ".*" ".*" ".*"
  password: 'carrot4cake' # word
- file: fetch_scans.bash
  text: |
    cd "$INBOX" || exit 1
    smbclient //nas/scans -U 'office%Printer2016' -c 'prompt; mget *.pdf'
    ls -1 | wc -l
  password: 'Printer2016' # year
- file: codesign_ci.sh
  text: |
    security default-keychain -s build.keychain
    security import dist.p12 -k build.keychain -P 'j8Cw3ZpL6yTn' -T /usr/bin/codesign
    xcodebuild -scheme App archive
  password: 'j8Cw3ZpL6yTn' # random
- file: pi_firstboot.sh
  text: |
    apt-get install -y x11vnc
    mkdir -p ~/.vnc
    sudo -S systemctl enable ssh <<< "raspberry1"
  password: 'raspberry1' # weak
- file: load_groups.sh
  text: |
    ldapadd -x -H ldap://localhost \
      -D "cn=admin,dc=school,dc=example" \
      -w 'Ch@lkb0ard' \
      -f groups.ldif
  password: 'Ch@lkb0ard' # leet
- file: Join-Domain.ps1
  text: |
    $user = 'CORP\joiner'
    $cred = [pscredential]::new($user, (ConvertTo-SecureString 'Winter2022!!' -AsPlainText -Force))
    Add-Computer -DomainName corp.example -Credential $cred -Restart
  password: 'Winter2022!!' # year
- file: Map-Drives.ps1
  text: |
    $net = New-Object -ComObject WScript.Network
    $net.MapNetworkDrive('S:', '\\fs01\shared', $false, 'CORP\frontdesk', 'Reception#5')
    Get-ChildItem S:\
  password: 'Reception#5' # word
- file: New-LocalAdmin.ps1
  text: |
    Write-Host 'Creating support account'
    net user support 'H3lpD3sk!!' /add
    net localgroup Administrators support /add
  password: 'H3lpD3sk!!' # leet
- file: Sign-Installer.ps1
  text: |
    $msi = Get-Item .\out\Setup.msi
    & signtool.exe sign /f .\build\codesign.pfx /p 'u6#Vk2!Rn9%Dx4Ja' /fd SHA256 $msi.FullName
    if ($LASTEXITCODE) { throw 'signing failed' }
  password: 'u6#Vk2!Rn9%Dx4Ja' # random-signs
- file: Restore-Staging.ps1
  text: |
    $script = Join-Path $PSScriptRoot 'restore.sql'
    sqlcmd -S sql-stg -U sa -P 'Fm9Qb4Xe7Kt2Wz' -i $script
    Write-Output 'restore finished'
  password: 'Fm9Qb4Xe7Kt2Wz' # random
- file: Register-Cleanup.ps1
  text: |
    $cmd = 'powershell.exe -File C:\ops\cleanup.ps1'
    schtasks /Create /TN Cleanup /TR $cmd /SC DAILY /RU CORP\svc_tasks /RP 'Broom-Closet-Tuesday7'
    schtasks /Query /TN Cleanup
  password: 'Broom-Closet-Tuesday7' # phrase
- file: Connect-Lab.ps1
  text: |
    Import-Module VMware.PowerCLI
    $vc = New-Object System.Net.NetworkCredential('administrator@vsphere.local', 'Hyperv1sor$')
    Connect-VIServer vcsa.lab.example -Credential ([pscredential]::new($vc.UserName, $vc.SecurePassword))
  password: 'Hyperv1sor$' # leet
- file: 001_users.sql
  text: |
    CREATE DATABASE clinic;
    CREATE USER 'clinic_app'@'%' IDENTIFIED BY 'stetho$cope41';
    GRANT SELECT, INSERT, UPDATE ON clinic.* TO 'clinic_app'@'%';
  password: 'stetho$cope41' # word
- file: hq_link.sql
  text: |
    CREATE DATABASE LINK hq
      CONNECT TO branch_ro IDENTIFIED BY Glasgow2013
      USING 'HQPROD';
  password: 'Glasgow2013' # year
- file: seed_staff.sql
  text: |
    INSERT INTO staff
    VALUES (1, 'headteacher', crypt('changeme2', gen_salt('bf')), now());
    COMMIT;
  password: 'changeme2' # weak
- file: encrypt_ssn.sql
  text: |
    UPDATE patients
       SET ssn_enc = pgp_sym_encrypt(ssn, 'Wd3Kp8Zx1Nv6Tq9Lc4Hb7Rm2')
     WHERE ssn_enc IS NULL;
  password: 'Wd3Kp8Zx1Nv6Tq9Lc4Hb7Rm2' # random
- file: linked_server.sql
  text: |
    EXEC sp_addlinkedserver 'ERP01', 'SQL Server';
    EXEC sp_addlinkedsrvlogin 'ERP01', 'false', NULL, 'erp_read', 'c5!Hy8@Qs3#m';
    GO
  password: 'c5!Hy8@Qs3#m' # random-signs
- file: card_view.sql
  text: |
    SELECT customer_id,
           CAST(AES_DECRYPT(pan_enc, UNHEX('D19B64E07A2C58F3B4016E9DC7A5F280')) AS CHAR) AS pan
    FROM stored_cards;
  password: 'D19B64E07A2C58F3B4016E9DC7A5F280' # hex
- file: remote_orders.sql
  text: |
    -- ClickHouse view over the shop database
    CREATE VIEW orders_live AS
    SELECT * FROM mysql('shop-db:3306', 'shop', 'orders', 'analytics', 'funnelcakefriday');
  password: 'funnelcakefriday' # phrase
- file: bastion.tf
  text: |
    provisioner "remote-exec" {
      inline = [
        "echo 'ubuntu:Drawbridge#31' | sudo chpasswd",
        "sudo systemctl restart ssh",
      ]
    }
  password: 'Drawbridge#31' # word
- file: schema_job.tf
  text: |
    resource "null_resource" "schema" {
      provisioner "local-exec" {
        command = "psql postgresql://owner:Bz8Lq3Nw6Yc1Tv5K@${aws_db_instance.main.endpoint}/app -f schema.sql"
      }
    }
  password: 'Bz8Lq3Nw6Yc1Tv5K' # random
- file: cdn_auth.tf
  text: |
    locals {
      preview_header = "Basic ${base64encode("preview:Sneakpeek2024")}"
    }
  password: 'Sneakpeek2024' # year
- file: cache.tf
  text: |
    resource "docker_container" "cache" {
      name    = "cache"
      image   = docker_image.memcached_admin.image_id
      command = ["redis-cli", "-h", "redis", "-a", "t3rr4C4che", "monitor"]
    }
  password: 't3rr4C4che' # leet
- file: ingress.tf
  text: |
    resource "local_file" "htusers" {
      filename = "${path.module}/users"
      content  = format("%s:%s", "viewer", bcrypt("mellow-cactus-ferry-82"))
    }
  password: 'mellow-cactus-ferry-82' # phrase
- file: consul_nodes.tf
  text: |
    user_data = <<-EOT
      #!/bin/bash
      consul agent -data-dir=/opt/consul -encrypt=Hs2Nq7Vb4Xk9Lt1Zc6Rw3Ym8Pd5Ge0Ja+Uf7Ki2OxTE= &
    EOT
  password: 'Hs2Nq7Vb4Xk9Lt1Zc6Rw3Ym8Pd5Ge0Ja+Uf7Ki2OxTE=' # base64
- file: docker-compose.yml
  text: |
    db:
      image: mariadb:11
      healthcheck:
        test: ["CMD", "mariadb-admin", "ping", "-uroot", "-prootroot1"]
        interval: 10s
  password: 'rootroot1' # weak
- file: compose.graph.yaml
  text: |
    graph:
      image: neo4j:5
      environment:
        - NEO4J_AUTH=neo4j/Spiderweb_29
  password: 'Spiderweb_29' # word
- file: backup-cronjob.yaml
  text: |
    containers:
      - name: dump
        image: mongo:7
        args: ["mongodump", "-h", "mongo", "-u", "backup", "-p", "y4Tg9KsB2nXq7Ldw"]
  password: 'y4Tg9KsB2nXq7Ldw' # random
- file: webservers.yml
  text: |
    - name: Protect the staging site
      ansible.builtin.command: htpasswd -bc /etc/nginx/.htusers client Showroom2021
      args:
        creates: /etc/nginx/.htusers
  password: 'Showroom2021' # year
- file: cloud-init.yaml
  text: |
    #cloud-config
    runcmd:
      - [nmcli, dev, wifi, connect, Workshop, ifname, wlan0]
      - [mosquitto_pub, -h, hub.local, -u, node, -P, "s0ld3r1r0n", -t, boot, -m, up]
  password: 's0ld3r1r0n' # leet
- file: publish.yml
  text: |
    - name: Upload wheel
      run: |
        python -m build
        twine upload --repository-url "$INDEX" -u builder -p 'R!7xc2#Lv9$Kw5qN' dist/*
  password: 'R!7xc2#Lv9$Kw5qN' # random-signs
- file: frigate.yml
  text: |
    cameras:
      driveway:
        ffmpeg:
          inputs:
            - path: rtsp://viewer:nosyneighbour3@192.168.1.64:554/stream1
              roles: [detect]
  password: 'nosyneighbour3' # word
- file: bitbucket-pipelines.yml
  text: |
    - step:
        name: Upload site
        script:
          - lftp -u webmaster,olive-ladder-sonnet -e "mirror -R public /www; quit" ftp.example.org
  password: 'olive-ladder-sonnet' # phrase
- file: Dockerfile
  text: |
    FROM debian:bookworm-slim
    RUN apt-get update && apt-get install -y openssh-server
    RUN echo 'root:toor1234' | chpasswd
    EXPOSE 22
  password: 'toor1234' # weak
- file: desktop.Dockerfile
  text: |
    FROM ubuntu:22.04
    RUN apt-get update && apt-get install -y x11vnc xvfb
    RUN printf 'Pixel!92\n' | vncpasswd -f > /root/.vncauth
    CMD ["x11vnc", "-forever", "-rfbauth", "/root/.vncauth"]
  password: 'Pixel!92' # word
- file: builder.Dockerfile
  text: |
    FROM python:3.12-slim
    COPY requirements.txt .
    RUN pip install -i https://ci:Km5Zr8Wd2Qx7Vn4Bt9@pypi.example.com/simple -r requirements.txt
  password: 'Km5Zr8Wd2Qx7Vn4Bt9' # random
- file: wildfly.Dockerfile
  text: |
    FROM quay.io/wildfly/wildfly:latest
    RUN /opt/jboss/wildfly/bin/add-user.sh admin Dragonfly2019# --silent
    CMD ["/opt/jboss/wildfly/bin/standalone.sh", "-bmanagement", "0.0.0.0"]
  password: 'Dragonfly2019#' # year
- file: assets.Dockerfile
  text: |
    FROM alpine:3.20
    COPY fonts.zip /tmp/
    RUN unzip -P 'kerning-ligature-serif' /tmp/fonts.zip -d /usr/share/fonts
  password: 'kerning-ligature-serif' # phrase
- file: Makefile
  text: |
    .PHONY: db-shell
    db-shell:
    	docker compose exec db mysql -uapp -p'teapot@418' app_dev
  password: 'teapot@418' # word
- file: release.mk
  text: |
    dist/bundle.7z: $(ARTIFACTS)
    	7z a -mhe=on -pSh1pIt_N0w $@ $^
    	sha256sum $@ > $@.sum
  password: 'Sh1pIt_N0w' # leet
- file: GNUmakefile
  text: |
    ota: build/firmware.bin
    	python3 espota.py -i $(DEVICE) -p 3232 -a 6e1f9a4c07b3d852 -f $<
    	@echo flashed
  password: '6e1f9a4c07b3d852' # hex
- file: oracle.mk
  text: |
    migrate:
    	sqlplus -S billing/Invoice2020@//ora1:1521/FIN @migrations/all.sql
    	@touch .migrated
  password: 'Invoice2020' # year
- file: certs.mk
  text: |
    client.p12: client.crt
    	openssl pkcs12 -export -in $< -inkey client.pk8 -out $@ -passout pass:Ev7Jn3Ux9Ac5Sg
    	chmod 600 $@
  password: 'Ev7Jn3Ux9Ac5Sg' # random
- file: members.pl
  text: |
    use DBI;
    my $dbh = DBI->connect('dbi:Pg:dbname=club', 'clubadm', 'wicket&bails11', { RaiseError => 1 });
    my $sth = $dbh->prepare('SELECT * FROM members');
  password: 'wicket&bails11' # word
- file: PopFetcher.pm
  text: |
    my $pop = Net::POP3->new('pop.example.com', SSL => 1);
    my $count = $pop->login('faxes', 'Camelot2011');
    die "login failed" unless defined $count;
  password: 'Camelot2011' # year
- file: webapp.pl
  text: |
    use Mojolicious::Lite -signatures;
    my $sig = Digest::SHA::hmac_sha256_hex($payload, 'h2%Wn7^Bq4!zKe8&Yt');
    get '/sig' => { text => $sig };
  password: 'h2%Wn7^Bq4!zKe8&Yt' # random-signs
- file: Transactor.scala
  text: |
    val xa = HikariTransactor.newHikariTransactor[IO](
      "org.postgresql.Driver", "jdbc:postgresql:ledger", "ledger", "m0n4dTr4ns", ec
    )
  password: 'm0n4dTr4ns' # leet
- file: build.sbt
  text: |
    publishTo := Some("releases" at "https://nexus.example.com/repository/releases")
    credentials += Credentials("Sonatype Nexus Repository Manager", "nexus.example.com", "deployer", "Pw6Hs1Xk8Cf3Ry7Nq")
    publishMavenStyle := true
  password: 'Pw6Hs1Xk8Cf3Ry7Nq' # random
- file: Tickets.scala
  text: |
    def issue(id: String): String =
      Jwt.encode(JwtClaim(subject = Some(id)), "Lb9Xe2Qw5Tn8Zk1Vr4Mc7Hy0Ps3Dg6/A", JwtAlgorithm.HS256)
    end issue
  password: 'Lb9Xe2Qw5Tn8Zk1Vr4Mc7Hy0Ps3Dg6/A' # base64
- file: magic_link.ex
  text: |
    def signer do
      Joken.Signer.create("HS256", "velvetthundermangoparade")
    end
  password: 'velvetthundermangoparade' # phrase
- file: status_client.ex
  text: |
    def fetch(path) do
      Req.get!(@base <> path, auth: {:basic, "statusbot:phoenix_rise7"}).body
    end
  password: 'phoenix_rise7' # word
- file: cache_conn.erl
  text: |
    init([]) ->
        {ok, C} = eredis:start_link("10.0.3.4", 6379, 0, "9Kd#v3Xp!6Zm"),
        {ok, #state{conn = C}}.
  password: '9Kd#v3Xp!6Zm' # random-signs
- file: survey_pull.R
  text: |
    library(httr)
    res <- GET(export_url, authenticate("fieldteam", "Wetlands2022"))
    survey <- read.csv(text = content(res, "text"))
  password: 'Wetlands2022' # year
- file: cohort.R
  text: |
    library(RODBC)
    ch <- odbcConnect("TrialsDB", "biostat", "placebo#005")
    cohort <- sqlQuery(ch, "SELECT * FROM enrolment")
  password: 'placebo#005' # word
- file: mail_service.dart
  text: |
    Future<void> sendReceipt(Message message) async {
      final server = gmail('receipts@example.com', 'wjtb kqzr mvhd xplc');
      await send(message, server);
    }
  password: 'wjtb kqzr mvhd xplc' # random
- file: local_cipher.dart
  text: |
    final iv = IV.fromSecureRandom(16);
    final encrypter = Encrypter(AES(Key.fromBase64('Ng4Yt7Qb1Xw8Kz5Rc2Lv9A==')));
    final sealed = encrypter.encrypt(note, iv: iv);
  password: 'Ng4Yt7Qb1Xw8Kz5Rc2Lv9A==' # base64
- file: Cleanup.groovy
  text: |
    import groovy.sql.Sql
    def sql = Sql.newInstance('jdbc:mysql://db/wiki', 'wiki', 'Gr00vyB@by', 'com.mysql.cj.jdbc.Driver')
    sql.execute 'DELETE FROM drafts WHERE age > 90'
  password: 'Gr00vyB@by' # leet
- file: Jenkinsfile
  text: |
    stage('Checkout legacy') {
      steps {
        sh 'oc login $CLUSTER -u jenkins -p butler-tray-silver-bell'
      }
    }
  password: 'butler-tray-silver-bell' # phrase
- file: nightly_copy.bat
  text: |
    @echo off
    net use Z: \\nas01\accounts Abacus#1999 /user:OFFICE\backup
    robocopy C:\Accounts Z:\ /MIR
    net use Z: /delete
  password: 'Abacus#1999' # year
- file: remote_restart.cmd
  text: |
    @echo off
    psexec \\till-02 -u Administrator -p Cashdrawer!6 cmd /c "net stop spooler & net start spooler"
    pause
  password: 'Cashdrawer!6' # word
- file: modBudget.bas
  text: |
    Sub RefreshBudget()
        Worksheets("Budget").Unprotect "finance123"
        ThisWorkbook.RefreshAll
    End Sub
  password: 'finance123' # weak
- file: FtpExport.vb
  text: |
    Public Sub Upload(path As String)
        My.Computer.Network.UploadFile(path, Target, "export", "q8_Zr!4Nc-7Lx@Vb")
    End Sub
  password: 'q8_Zr!4Nc-7Lx@Vb' # random-signs
- file: Broker.hs
  text: |
    main = do
      conn <- openConnection "127.0.0.1" "/" "ingest" "lazy-thunk-curry-fold"
      chan <- openChannel conn
  password: 'lazy-thunk-curry-fold' # phrase
- file: handler.clj
  text: |
    (defn login-response [user]
      (let [signed (jwt/sign {:user (:id user)} "Tz5Bn8Lk2Wq7Xc")]
        {:status 200 :body signed}))
  password: 'Tz5Bn8Lk2Wq7Xc' # random
- file: ExportCipher.m
  text: |
    NSData *plain = [NSData dataWithContentsOfURL:url];
    const char *material = "f08b3d6a91c7e254b6d0a83f17e9c425";
    CCHmac(kCCHmacAlgSHA256, material, 32, plain.bytes, plain.length, digest);
  password: 'f08b3d6a91c7e254b6d0a83f17e9c425' # hex
- file: router_login.exp
  text: |
    spawn ssh admin@192.168.88.1
    expect "assword:"
    send "uplink@Attic2\r"
    expect ">"
  password: 'uplink@Attic2' # word
- file: haproxy.cfg
  text: |
    listen stats
        bind :8404
        stats enable
        stats auth ops:B4l4nc3r!
  password: 'B4l4nc3r!' # leet
- file: snmpd.conf
  text: |
    agentAddress udp:161
    createUser monitor SHA "Yc4!pR9w#Lk2Tz" AES
    rouser monitor priv
  password: 'Yc4!pR9w#Lk2Tz' # random-signs
- file: upstream.conf
  text: |
    location /reports/ {
        proxy_pass http://reports:8080/;
        secure_link $arg_md5,$arg_expires;
        secure_link_md5 "$secure_link_expires$uri hazelnutlighthouse";
    }
  password: 'hazelnutlighthouse' # phrase
- file: alembic.ini
  text: |
    [alembic]
    script_location = migrations
    sqlalchemy.url = postgresql+psycopg2://plants:Monstera2023@localhost/plants
  password: 'Monstera2023' # year
- file: package.json
  text: |
    "scripts": {
      "build": "vite build",
      "protect": "staticrypt dist/index.html -p 'x6Vq2Ln9Rb4Kw' -d dist",
      "test": "vitest"
    }
  password: 'x6Vq2Ln9Rb4Kw' # random
