- file: nightly_mailer.py
  text: |
    with smtplib.SMTP("smtp.example.org", 587) as smtp:
        smtp.starttls()
        smtp.login("reports@example.org", "Fernando2016")
        smtp.send_message(msg)
  password: 'Fernando2016' # year
- file: pull_invoices.py
  text: |
    def open_drop():
        ftp = ftplib.FTP_TLS("ftp.example.com", "billing", "q7RmVx2LpT9cWd")
        ftp.prot_p()
        return ftp
  password: 'q7RmVx2LpT9cWd' # random
- file: jira_export.py
  text: |
    session = requests.Session()
    session.auth = ("m.okafor", "biscuit&gravy44")
    issues = session.get(f"{BASE}/rest/api/2/search", params=query).json()
  password: 'biscuit&gravy44' # word
- file: directory_sync.py
  text: |
    conn = ldap.initialize("ldaps://dc1.corp.example")
    conn.set_option(ldap.OPT_REFERRALS, 0)
    conn.simple_bind_s("cn=sync,ou=svc,dc=corp,dc=example", "Gr33nh0u$e")
  password: 'Gr33nh0u$e' # leet
- file: unsubscribe_links.py
  text: |
    from itsdangerous import URLSafeTimedSerializer

    signer = URLSafeTimedSerializer("8d41f7b0c92e6a35d17f04be59c3a862", salt="unsubscribe")
    link = signer.dumps({"uid": user.id})
  password: '8d41f7b0c92e6a35d17f04be59c3a862' # hex
- file: field_crypto.py
  text: |
    from cryptography.fernet import Fernet

    box = Fernet(b"Zk3vQ8nYt1LbW6xHc0RjPa9sUe4mDg7oKi2TfNy5wXE=")
    def seal(value):
        return box.encrypt(value.encode())
  password: 'Zk3vQ8nYt1LbW6xHc0RjPa9sUe4mDg7oKi2TfNy5wXE=' # base64
- file: load_graph.py
  text: |
    driver = GraphDatabase.driver(
        "neo4j://graph.internal:7687",
        auth=("neo4j", "otter-lantern-gravel-plum"),
    )
  password: 'otter-lantern-gravel-plum' # phrase
- file: bootstrap_admin.py
  text: |
    User = get_user_model()
    if not User.objects.filter(username="root").exists():
        User.objects.create_superuser("root", "ops@example.org", "letmein123")
  password: 'letmein123' # weak
- file: switch_backup.py
  text: |
    child = pexpect.spawn("ssh netops@core-sw1")
    child.expect(":")
    child.sendline("v#8Kq!zR2m@Lx5Tn")
    child.expect("#")
    child.sendline("show running-config")
  password: 'v#8Kq!zR2m@Lx5Tn' # random-signs
- file: greenhouse_probe.py
  text: |
    wlan = network.WLAN(network.STA_IF)
    wlan.active(True)
    wlan.connect("Gartenhaus", "Apfelstrudel77!")
    while not wlan.isconnected():
        time.sleep(0.5)
  password: 'Apfelstrudel77!' # word
- file: inbox_triage.py
  text: |
    with MailBox("imap.example.net").login(
        "support@example.net", "Yosemite2019", "INBOX"
    ) as box:
        unread = list(box.fetch(AND(seen=False)))
  password: 'Yosemite2019' # year
- file: queue_worker.py
  text: |
    params = pika.ConnectionParameters(
        "mq.internal", 5672, "/orders",
        pika.PlainCredentials("packer", "Hn4tYw8ZbK3sPe6uJc1A"),
    )
  password: 'Hn4tYw8ZbK3sPe6uJc1A' # random
- file: statement_reader.py
  text: |
    reader = PdfReader("statements/march.pdf")
    if reader.is_encrypted:
        reader.decrypt("priya_0714")
    pages = [p.extract_text() for p in reader.pages]
  password: 'priya_0714' # word
- file: odoo_stock.py
  text: |
    common = xmlrpc.client.ServerProxy(f"{url}/xmlrpc/2/common")
    uid = common.authenticate("warehouse", "stockbot", "forkliftsneverdance", {})
    models = xmlrpc.client.ServerProxy(f"{url}/xmlrpc/2/object")
  password: 'forkliftsneverdance' # phrase
- file: camera_inventory.py
  text: |
    CAMERAS = [
        ("gate-cam.lan", 80, "admin", "W4tchd0g!9"),
    ]
    devices = [ONVIFCamera(*row) for row in CAMERAS]
  password: 'W4tchd0g!9' # leet
- file: webhook_check.py
  text: |
    def valid(body, signature):
        mac = hmac.new(b"e3a97c1d50b846f2a8d6037e9c41b5fa72d08e6c", body, hashlib.sha256)
        return hmac.compare_digest(mac.hexdigest(), signature)
  password: 'e3a97c1d50b846f2a8d6037e9c41b5fa72d08e6c' # hex
- file: ledger_extract.py
  text: |
    dsn = cx_Oracle.makedsn("erp-db", 1521, service_name="FIN")
    con = cx_Oracle.connect("GL_READ", "Quarterly#48", dsn)
    rows = con.cursor().execute(BALANCES).fetchall()
  password: 'Quarterly#48' # word
- file: issue_session.py
  text: |
    def issue(user):
        claims = {"sub": user.id, "exp": now() + TTL}
        return jwt.encode(claims, "t$9Wd^Lq4&xB7nZ*e2Rk", algorithm="HS256")
  password: 't$9Wd^Lq4&xB7nZ*e2Rk' # random-signs
- file: hyperv_report.py
  text: |
    import winrm
    s = winrm.Session("hv02.corp.example", ("CORP\\monitor", "Autumn2023!"), transport="ntlm")
    print(s.run_ps("Get-VM").std_out)
  password: 'Autumn2023!' # year
- file: sensor_bridge.py
  text: |
    transport = paramiko.Transport(("logger.lan", 22))
    transport.connect(None, "pi", "raspberry1")
    sftp = paramiko.SFTPClient.from_transport(transport)
  password: 'raspberry1' # weak
- file: storefront.js
  text: |
    const app = express();
    app.use(express.json());
    app.use(cookieParser('purple monkey ferry ticket'));
    app.use('/cart', cartRouter);
  password: 'purple monkey ferry ticket' # phrase
- file: orm.js
  text: |
    const { Sequelize } = require('sequelize');
    module.exports = new Sequelize('clinic', 'clinic_app', 'Luna&Milo21', {
      host: 'db',
      dialect: 'postgres',
    });
  password: 'Luna&Milo21' # word
- file: draftStore.js
  text: |
    export function saveDraft(draft) {
      const blob = CryptoJS.AES.encrypt(JSON.stringify(draft), 'xP5gN8cVr2Ka');
      localStorage.setItem('draft', blob.toString());
    }
  password: 'xP5gN8cVr2Ka' # random
- file: staffArea.js
  text: |
    router.use(basicAuth({
      users: { kitchen: 'Carbonara2020' },
      challenge: true,
    }));
  password: 'Carbonara2020' # year
- file: signedCookies.js
  text: |
    const Keygrip = require('keygrip');
    const ring = new Keygrip(['uJ6+eT0qXw3Nf9Bz/Lc5Hg=='], 'sha256');
    module.exports = (req, res) => new Cookies(req, res, ring);
  password: 'uJ6+eT0qXw3Nf9Bz/Lc5Hg==' # base64
- file: seedMembers.js
  text: |
    exports.seed = async (knex) => {
      const hash = await bcrypt.hash('G0alk33per#1', 12);
      await knex('members').insert({ email: 'coach@example.org', hash });
    };
  password: 'G0alk33per#1' # leet
- file: kioskLogin.js
  text: |
    const auth = getAuth(app);
    signInWithEmailAndPassword(auth, 'kiosk@example.com', 'frontdesk@309')
      .then(() => startKiosk());
  password: 'frontdesk@309' # word
- file: streamScenes.js
  text: |
    const obs = new OBSWebSocket();
    await obs.connect('ws://studio.lan:4455', 'Bf7LkQ2wZs9DhM4y');
    await obs.call('SetCurrentProgramScene', { sceneName: 'Intro' });
  password: 'Bf7LkQ2wZs9DhM4y' # random
- file: mongo-init.js
  text: |
    db = db.getSiblingDB('admin');
    db.auth('root', 'mongo1234');
    db.getSiblingDB('recipes').createCollection('ratings');
  password: 'mongo1234' # weak
- file: couchPing.js
  text: |
    const headers = new Headers();
    headers.set('Authorization', 'Basic ' + btoa('replica:Kilimanjaro_58'));
    const res = await fetch(`${couch}/_up`, { headers });
  password: 'Kilimanjaro_58' # word
- file: inviteService.ts
  text: |
    export function createInvite(email: string): string {
      return jwt.sign({ email }, '5b0e8f26c7a1493db6f2e04a97c83d51f6a20b7e4c9d1385a0fe62c47b19d3e8', {
        expiresIn: '7d',
      });
    }
  password: '5b0e8f26c7a1493db6f2e04a97c83d51f6a20b7e4c9d1385a0fe62c47b19d3e8' # hex
- file: edgeSession.ts
  text: |
    const jwt = await new SignJWT({ role })
      .setProtectedHeader({ alg: 'HS256' })
      .setExpirationTime('2h')
      .sign(new TextEncoder().encode('Cobalt-Harvest-Mitten-Sparrow-Ridge7'));
  password: 'Cobalt-Harvest-Mitten-Sparrow-Ridge7' # phrase
- file: checkout.cy.ts
  text: |
    beforeEach(() => {
      cy.login('buyer@example.com', 'Chelsea2012');
      cy.visit('/basket');
    });
  password: 'Chelsea2012' # year
- file: pocketbaseAdmin.ts
  text: |
    const pb = new PocketBase(baseUrl);
    await pb.collection('_superusers').authWithPassword('dev@example.io', 'R!4m_Ye7-kGu2.Qs');
    const posts = await pb.collection('posts').getFullList();
  password: 'R!4m_Ye7-kGu2.Qs' # random-signs
- file: sealPayload.ts
  text: |
    const iv = randomBytes(16);
    const derived = scryptSync('M1ll3nniumF@lcon', salt, 32);
    const cipher = createCipheriv('aes-256-gcm', derived, iv);
  password: 'M1ll3nniumF@lcon' # leet
- file: routeGraph.ts
  text: |
    export const driver = neo4j.driver(
      'bolt://routes-db:7687',
      neo4j.auth.basic('planner', 'c9TzE4hUa7WnJ2oXr5LbVq8d'),
    );
  password: 'c9TzE4hUa7WnJ2oXr5LbVq8d' # random
- file: global.setup.ts
  text: |
    const fields = page.locator('form input');
    await fields.nth(0).fill('qa.lead@example.com');
    await fields.nth(1).fill('Snickerdoodle5$');
    await page.getByRole('button', { name: 'Sign in' }).click();
  password: 'Snickerdoodle5$' # word
- file: busConnection.ts
  text: |
    const nc = await connect({
      servers: 'nats.internal:4222',
      authenticator: usernamePasswordAuthenticator('dispatch', 'tramway.pepper.violin'),
    });
  password: 'tramway.pepper.violin' # phrase
- file: notify.go
  text: |
    func send(to string, body []byte) error {
        a := smtp.PlainAuth("", "alerts@example.org", "Lisboa2018!", "mail.example.org")
        return smtp.SendMail("mail.example.org:587", a, from, []string{to}, body)
    }
  password: 'Lisboa2018!' # year
- file: sessions.go
  text: |
    var store = sessions.NewCookieStore(
        []byte("mW2yK7pRz4Gv9XcT1nBq6LhE8sDu3FaJ0oViYe5tNkA="),
    )
  password: 'mW2yK7pRz4Gv9XcT1nBq6LhE8sDu3FaJ0oViYe5tNkA=' # base64
- file: indexer.go
  text: |
    req, _ := http.NewRequestWithContext(ctx, http.MethodPost, bulkURL, buf)
    req.SetBasicAuth("elastic", "Yd3=pL8+wQz6*Hn1rC")
    resp, err := client.Do(req)
  password: 'Yd3=pL8+wQz6*Hn1rC' # random-signs
- file: admin_routes.go
  text: |
    admin := r.Group("/admin", gin.BasicAuth(gin.Accounts{
        "tomasz": "pierogi#1987",
    }))
    admin.GET("/stats", stats)
  password: 'pierogi#1987' # word
- file: archive_upload.go
  text: |
    client, err := minio.New("objects.internal:9000", &minio.Options{
        Creds:  credentials.NewStaticV4("archiver", "Ls8vN3qAe6RxK1mZt7Pw", ""),
        Secure: true,
    })
  password: 'Ls8vN3qAe6RxK1mZt7Pw' # random
- file: clientcert.go
  text: |
    raw, _ := os.ReadFile("certs/terminal.p12")
    priv, cert, err := pkcs12.Decode(raw, "changeit1")
    if err != nil {
        return nil, err
    }
  password: 'changeit1' # weak
- file: forms.go
  text: |
    protect := csrf.Protect(
        []byte("a17c4e90f3d2685bb04e7a1c96f5d238"),
        csrf.Path("/"),
    )
  password: 'a17c4e90f3d2685bb04e7a1c96f5d238' # hex
- file: people_lookup.go
  text: |
    defer l.Close()
    if err := l.Bind("uid=reader,ou=system", "quietlibrarywednesday"); err != nil {
        return nil, fmt.Errorf("bind: %w", err)
    }
  password: 'quietlibrarywednesday' # phrase
- file: dsn.go
  text: |
    u := url.URL{
        Scheme: "sqlserver",
        User:   url.UserPassword("payroll", "Maple$yrup62"),
        Host:   "sql01:1433",
    }
  password: 'Maple$yrup62' # word
- file: digest_mail.rs
  text: |
    let mailer = SmtpTransport::relay("smtp.example.com")?
        .credentials(Credentials::new("digest".into(), "Reykjavik2021".into()))
        .build();
  password: 'Reykjavik2021' # year
- file: metrics_push.rs
  text: |
    let res = client
        .post(&endpoint)
        .basic_auth("pusher", Some("gT6bW1zMq9XeR4"))
        .body(payload)
        .send()
        .await?;
  password: 'gT6bW1zMq9XeR4' # random
- file: claims.rs
  text: |
    pub fn sign(claims: &Claims) -> Result<String> {
        let mut mac = Hmac::<Sha256>::new_from_slice(b"7Qp/Xr2Ld9Vh4Ks+Bn6Ym1Tc8Fw3Gz0J")?;
        mac.update(&serde_json::to_vec(claims)?);
        Ok(hex::encode(mac.finalize().into_bytes()))
    }
  password: '7Qp/Xr2Ld9Vh4Ks+Bn6Ym1Tc8Fw3Gz0J' # base64
- file: tls_acceptor.rs
  text: |
    let der = std::fs::read("identity.pfx")?;
    let identity = Identity::from_pkcs12(&der, "rusty-anchor-foggy-pier")?;
    let acceptor = TlsAcceptor::new(identity)?;
  password: 'rusty-anchor-foggy-pier' # phrase
- file: thermostat.rs
  text: |
    let mut opts = MqttOptions::new("thermostat", "broker.lan", 1883);
    opts.set_credentials("home", "Whiskers!08");
    let (client, mut events) = AsyncClient::new(opts, 10);
  password: 'Whiskers!08' # word
- file: mssql_pool.rs
  text: |
    let mut config = tiberius::Config::new();
    config.host("reports-sql");
    config.authentication(AuthMethod::sql_server("sa", "Dr@g0nfly_7"));
  password: 'Dr@g0nfly_7' # leet
- file: bundle_reader.rs
  text: |
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let mut entry = archive.by_name_decrypt("levels.bin", b"k2&Vx9#Jd4!q")?;
    entry.read_to_end(&mut bytes)?;
  password: 'k2&Vx9#Jd4!q' # random-signs
- file: LibraryDao.java
  text: |
    private Connection open() throws SQLException {
        return DriverManager.getConnection(
            "jdbc:mysql://db:3306/library", "librarian", "Hemingway1952");
    }
  password: 'Hemingway1952' # year
- file: TrustLoader.java
  text: |
    KeyStore ks = KeyStore.getInstance("PKCS12");
    try (InputStream in = Files.newInputStream(path)) {
        ks.load(in, "Ue5rC8jNy2HwB7xk".toCharArray());
    }
  password: 'Ue5rC8jNy2HwB7xk' # random
- file: OrderListener.java
  text: |
    ConnectionFactory factory = new ActiveMQConnectionFactory(brokerUrl);
    Connection connection = factory.createConnection("orders", "espresso*2shots");
    connection.start();
  password: 'espresso*2shots' # word
- file: RememberMeConfig.java
  text: |
    @Bean
    RememberMeServices rememberMe(UserDetailsService users) {
        return new TokenBasedRememberMeServices("ElephantsRememberEverything", users);
    }
  password: 'ElephantsRememberEverything' # phrase
- file: TicketIssuer.java
  text: |
    return JWT.create()
        .withIssuer("box-office")
        .withSubject(seat.id())
        .sign(Algorithm.HMAC256("c6f1092be84d7a53f0b9e21d4c78a6350d9fb2e17a4c8603"));
  password: 'c6f1092be84d7a53f0b9e21d4c78a6350d9fb2e17a4c8603' # hex
- file: MailAuthenticator.java
  text: |
    @Override
    protected PasswordAuthentication getPasswordAuthentication() {
        return new PasswordAuthentication("noreply", "B0llyw00d!".toCharArray());
    }
  password: 'B0llyw00d!' # leet
- file: SchemaMigrator.java
  text: |
    Flyway flyway = Flyway.configure()
        .dataSource(jdbcUrl, "migrator", "9z%Fh3@Tn7^cWp1$Ls")
        .locations("classpath:db/migration")
        .load();
  password: '9z%Fh3@Tn7^cWp1$Ls' # random-signs
- file: CassandraFactory.java
  text: |
    CqlSession session = CqlSession.builder()
        .withLocalDatacenter("dc1")
        .withAuthCredentials("telemetry", "Serengeti_404")
        .build();
  password: 'Serengeti_404' # word
- file: ScannerShare.java
  text: |
    FTPClient ftp = new FTPClient();
    ftp.connect("scanner.office.lan");
    ftp.login("scan", "qwerty12345");
    ftp.enterLocalPassiveMode();
  password: 'qwerty12345' # weak
- file: PayslipExporter.java
  text: |
    ZipParameters params = new ZipParameters();
    params.setEncryptFiles(true);
    params.setEncryptionMethod(EncryptionMethod.AES);
    new ZipFile("payslips.zip", "Payroll2024#".toCharArray()).addFolder(dir, params);
  password: 'Payroll2024#' # year
- file: CardMasker.java
  text: |
    Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
    cipher.init(Cipher.ENCRYPT_MODE,
        new SecretKeySpec(Base64.getDecoder().decode("h4DqZ9sLw2Ev7RkYb1NxUA=="), "AES"));
  password: 'h4DqZ9sLw2Ev7RkYb1NxUA==' # base64
- file: AuthInterceptor.kt
  text: |
    override fun intercept(chain: Interceptor.Chain): Response {
        val request = chain.request().newBuilder()
            .header("Authorization", Credentials.basic("android", "n3JfX8aQu5ZeK2vD7p"))
            .build()
        return chain.proceed(request)
    }
  password: 'n3JfX8aQu5ZeK2vD7p' # random
- file: DiaryDatabase.kt
  text: |
    SQLiteDatabase.loadLibs(context)
    val factory = SupportFactory(SQLiteDatabase.getBytes("moonlight-over-kyoto-42".toCharArray()))
    Room.databaseBuilder(context, Diary::class.java, "diary.db").openHelperFactory(factory).build()
  password: 'moonlight-over-kyoto-42' # phrase
- file: Cookies.kt
  text: |
    install(Sessions) {
        cookie<Visitor>("visitor") {
            transform(SessionTransportTransformerMessageAuthentication(hex("4f8a2d61e09b73c5ad16f84e2b70c93d")))
        }
    }
  password: '4f8a2d61e09b73c5ad16f84e2b70c93d' # hex
- file: Persistence.kt
  text: |
    fun initDatabase() {
        Database.connect("jdbc:postgresql://pg/league", "org.postgresql.Driver", "league", "hattrick!90min")
        transaction { SchemaUtils.create(Fixtures) }
    }
  password: 'hattrick!90min' # word
- file: ReportMailer.cs
  text: |
    using var client = new SmtpClient("smtp.example.com", 587);
    client.EnableSsl = true;
    client.Credentials = new NetworkCredential("reports", "S3att1eR@in");
    await client.SendMailAsync(message);
  password: 'S3att1eR@in' # leet
- file: KestrelSetup.cs
  text: |
    builder.WebHost.ConfigureKestrel(o =>
    {
        o.ListenAnyIP(5001, l => l.UseHttps("site.pfx", "Pq7!dZ2#vK9m$Xe4"));
    });
  password: 'Pq7!dZ2#vK9m$Xe4' # random-signs
- file: IdentitySeeder.cs
  text: |
    var owner = new IdentityUser("owner@example.com") { EmailConfirmed = true };
    await userManager.CreateAsync(owner, "Grandkids@3");
    await userManager.AddToRoleAsync(owner, "Admin");
  password: 'Grandkids@3' # word
- file: BankTransfer.cs
  text: |
    using var sftp = new SftpClient(
        "sftp.bank.example", 22, "acme_ap", "Wj4Rt9YhC2mE7sVb");
    sftp.Connect();
    sftp.UploadFile(stream, "/in/payments.xml");
  password: 'Wj4Rt9YhC2mE7sVb' # random
- file: DomainUsers.cs
  text: |
    public static UserPrincipal Find(string sam)
    {
        var ctx = new PrincipalContext(ContextType.Domain, "CORP", "svc_intranet", "January2022!");
        return UserPrincipal.FindByIdentity(ctx, sam);
    }
  password: 'January2022!' # year
- file: SaveGameCipher.cs
  text: |
    using var aes = Aes.Create();
    using var kdf = new Rfc2898DeriveBytes("goblinsatemyhomework", salt, 100000, HashAlgorithmName.SHA256);
    var encryptor = aes.CreateEncryptor(kdf.GetBytes(32), kdf.GetBytes(16));
  password: 'goblinsatemyhomework' # phrase
- file: CallbackSigner.cs
  text: |
    using var mac = new HMACSHA256(
        Convert.FromBase64String("Rb8Kx1+fTz5Wq0MeJ7yCn3Vd/Hs9Lp2GuA6oXi4NwEc="));
    return Convert.ToHexString(mac.ComputeHash(body));
  password: 'Rb8Kx1+fTz5Wq0MeJ7yCn3Vd/Hs9Lp2GuA6oXi4NwEc=' # base64
- file: LineMonitor.cs
  text: |
    var options = new MqttClientOptionsBuilder()
        .WithTcpServer("plc-gateway")
        .WithCredentials("line4", "conveyor_belt7")
        .Build();
  password: 'conveyor_belt7' # word
- file: stock_db.c
  text: |
    MYSQL *db = mysql_init(NULL);
    if (!mysql_real_connect(db, "localhost", "stock", "abcd1234", "shop", 0, NULL, 0)) {
        fprintf(stderr, "%s\n", mysql_error(db));
        return 1;
    }
  password: 'abcd1234' # weak
- file: firmware_fetch.c
  text: |
    curl_easy_setopt(h, CURLOPT_URL, image_url);
    curl_easy_setopt(h, CURLOPT_USERPWD, "device:f8GkS3xPz6Nc1Ly");
    rc = curl_easy_perform(h);
  password: 'f8GkS3xPz6Nc1Ly' # random
- file: sign_manifest.c
  text: |
    FILE *fp = fopen(path, "r");
    EVP_PKEY *pk = PEM_read_PrivateKey(fp, NULL, NULL, "Bl@ckb1rd$ings");
    fclose(fp);
  password: 'Bl@ckb1rd$ings' # leet
- file: tide_logger.c
  text: |
    PGconn *pg = PQsetdbLogin("harbour-db", "5432", NULL, NULL,
                              "tides", "logger", "Penzance1999");
    if (PQstatus(pg) != CONNECTION_OK)
        die(PQerrorMessage(pg));
  password: 'Penzance1999' # year
- file: cache_link.c
  text: |
    redisContext *c = redisConnect(host, 6379);
    redisReply *r = redisCommand(c, "AUTH %s", "b92d6e07a4f15c83e7d0419b");
    freeReplyObject(r);
  password: 'b92d6e07a4f15c83e7d0419b' # hex
- file: doorbell.ino
  text: |
    void setup() {
      Serial.begin(115200);
      WiFi.begin("CasaRomero", "miabuelahacepaella");
      while (WiFi.status() != WL_CONNECTED) delay(250);
    }
  password: 'miabuelahacepaella' # phrase
- file: mainwindow.cpp
  text: |
    QSqlDatabase db = QSqlDatabase::addDatabase("QPSQL");
    db.setDatabaseName("vet");
    if (!db.open("reception", "Beagle#Toby4"))
        qWarning() << db.lastError().text();
  password: 'Beagle#Toby4' # word
- file: score_repository.cpp
  text: |
    sql::Driver *driver = get_driver_instance();
    std::unique_ptr<sql::Connection> con(driver->connect("tcp://scores:3306", "arcade", "E6^tb!Mw3*Zr8q"));
    con->setSchema("leaderboard");
  password: 'E6^tb!Mw3*Zr8q' # random-signs
- file: weather_node.cpp
  text: |
    while (!mqtt.connected()) {
        if (mqtt.connect("roof-node", "weather", "Cumulus2020")) break;
        delay(2000);
    }
  password: 'Cumulus2020' # year
- file: tile_client.cpp
  text: |
    auto r = cpr::Get(cpr::Url{tile_url},
                      cpr::Authentication{"maps", "aZ2kH7uDx5Qw9Tg3Rm6Yc", cpr::AuthMode::BASIC});
    if (r.status_code != 200) return std::nullopt;
  password: 'aZ2kH7uDx5Qw9Tg3Rm6Yc' # random
- file: connexion.php
  text: |
    <?php
    $bdd = new PDO('mysql:host=localhost;dbname=boulangerie', 'fournil', 'Croissant!75');
    $bdd->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_EXCEPTION);
  password: 'Croissant!75' # word
- file: guestbook.php
  text: |
    <?php
    $link = mysqli_connect('localhost', 'wedding', 'iloveyou22', 'guestbook');
    $entries = mysqli_query($link, 'SELECT name, note FROM entries');
  password: 'iloveyou22' # weak
- file: VoucherCodec.php
  text: |
    public function encode(string $code, string $iv): string
    {
        return openssl_encrypt($code, 'aes-256-cbc', 'D4y8nUq1Kf6XsB3vLh9eWz2R', 0, $iv);
    }
  password: 'D4y8nUq1Kf6XsB3vLh9eWz2R' # random
- file: UserSeeder.php
  text: |
    $admin = User::firstOrNew(['email' => 'admin@example.com']);
    $hash = Hash::make('Fl@m3ngo10');
    DB::insert('insert into logins (user_id, digest) values (?, ?)', [$admin->id, $hash]);
  password: 'Fl@m3ngo10' # leet
- file: bounce_reader.php
  text: |
    $mailbox = '{imap.example.org:993/imap/ssl}INBOX';
    $imap = imap_open($mailbox, 'bounces', 'return-to-sender-please');
    $ids = imap_search($imap, 'UNSEEN');
  password: 'return-to-sender-please' # phrase
- file: ipn_handler.php
  text: |
    $raw = file_get_contents('php://input');
    $expected = hash_hmac('sha512', $raw, '0E7B3C95A1D84F62B8C05E39D7A146F2');
    if (!hash_equals($expected, $_SERVER['HTTP_X_SIGNATURE'])) exit;
  password: '0E7B3C95A1D84F62B8C05E39D7A146F2' # hex
- file: FeedPublisher.php
  text: |
    $sftp = new SFTP('feeds.example.net');
    if (!$sftp->login('catalogue', 'Istanbul1453')) {
        throw new RuntimeException('login refused');
    }
  password: 'Istanbul1453' # year
- file: erp_client.php
  text: |
    $response = $client->request('GET', '/v1/articles', [
        'auth' => ['webshop', 'h@5Xc_9Lr+2VwN7e'],
        'timeout' => 10,
    ]);
  password: 'h@5Xc_9Lr+2VwN7e' # random-signs
- file: newsletter_job.rb
  text: |
    Net::SMTP.start('mail.example.org', 587, 'example.org',
                    'choir', 'alto+tenor16', :plain) do |smtp|
      smtp.send_message(body, from, recipients)
    end
  password: 'alto+tenor16' # word
- file: download_link.rb
  text: |
    def verifier
      @verifier ||= ActiveSupport::MessageVerifier.new('71c0d9e4b6a83f25e19d7c04a5b8f3620e4d91a7c3f6b850d2a79e14c60b3f8d')
    end
  password: '71c0d9e4b6a83f25e19d7c04a5b8f3620e4d91a7c3f6b850d2a79e14c60b3f8d' # hex
- file: config.ru
  text: |
    use Rack::Auth::Basic, 'Staging' do |u, p|
      [u, p] == ['preview', 'NotReadyForPrimeTime']
    end
    run Sinatra::Application
  password: 'NotReadyForPrimeTime' # phrase
- file: courier_gateway.rb
  text: |
    conn = Faraday.new(url: ENDPOINT) do |f|
      f.request :authorization, :basic, 'shop-118', 'Ky7sM2dFq9Bx'
      f.response :json
    end
  password: 'Ky7sM2dFq9Bx' # random
- file: push_identity.rb
  text: |
    bundle = File.binread(Rails.root.join('config/push.p12'))
    p12 = OpenSSL::PKCS12.new(bundle, 'Matilda2014')
    context.cert = p12.certificate
  password: 'Matilda2014' # year
- file: SessionDelegate.swift
  text: |
    func urlSession(_ s: URLSession, didReceive c: URLAuthenticationChallenge) async -> (URLSession.AuthChallengeDisposition, URLCredential?) {
        let login = ("ipad-pos", "C@ppucc1n0")
        return (.useCredential, makeCredential(login))
    }
  password: 'C@ppucc1n0' # leet
- file: ReceiptSigner.swift
  text: |
    let mac = HMAC<SHA256>.authenticationCode(
        for: receipt,
        using: SymmetricKey(data: Data("Xs5Lg0Pv+8JdRy3Mk7Tb1Qe/".utf8)))
  password: 'Xs5Lg0Pv+8JdRy3Mk7Tb1Qe/' # base64
- file: NotesArchive.swift
  text: |
    let db = try Connection(url.path)
    let plain = try JSONEncoder().encode(notes)
    let hash = try Bcrypt.hash("surfsup@Bondi9")
    try db.run("INSERT INTO vault VALUES (?, ?)", hash, plain.base64EncodedString())
  password: 'surfsup@Bondi9' # word
- file: DemoAccount.swift
  text: |
    let keychain = KeychainSwift()
    keychain.set("jU8#r3Wp!6Ad%Zn2Gx", forKey: "review-account")
    defaults.set(true, forKey: "demoInstalled")
  password: 'jU8#r3Wp!6Ad%Zn2Gx' # random-signs
- file: ratelimit.lua
  text: |
    local red = require("resty.redis"):new()
    assert(red:connect("redis.internal", 6379))
    local ok, err = red:auth("p6VhT1cYn8EwQ3zGk5Ms")
    local hits = red:incr(ngx.var.remote_addr)
  password: 'p6VhT1cYn8EwQ3zGk5Ms' # random
- file: guild_store.lua
  text: |
    local env = require("luasql.mysql").mysql()
    local con = assert(env:connect("guilds", "gameserver", "Mordor_3019", "db.lan"))
    local cur = con:execute("SELECT name FROM guilds")
  password: 'Mordor_3019' # word
- file: gateway_jwt.lua
  text: |
    local jwt = require "resty.jwt"
    local obj = jwt:verify("wombat_trellis_nickel_fjord", bearer)
    if not obj.verified then return ngx.exit(401) end
  password: 'wombat_trellis_nickel_fjord' # phrase
- file: dump_shop.sh
  text: |
    #!/bin/sh
    stamp=$(date +%F)
    mysqldump -u backup -pTiramisu2015 --single-transaction shop | gzip > "shop-$stamp.sql.gz"
  password: 'Tiramisu2015' # year
- file: push_site.sh
  text: |
    hugo --minify
    sshpass -p 'N1ght0wl#22' rsync -az public/ web@host.example:/srv/www/
    echo "published"
  password: 'N1ght0wl#22' # leet
- file: add_operator.sh
  text: |
    useradd -m -s /bin/bash operator
    echo 'operator:welcome01' | chpasswd
    usermod -aG dialout operator
  password: 'welcome01' # weak
- file: mount_media.sh
  text: |
    set -e
    printf '%s' 'seven goats crossed the bridge' | cryptsetup open /dev/sdb1 media -
    mount /dev/mapper/media /mnt/media
  password: 'seven goats crossed the bridge' # phrase
- file: flush_cache.sh
  text: |
    for node in cache1 cache2; do
      redis-cli -h "$node" -a 3fa8c15e7d90b264 FLUSHDB ASYNC
    done
  password: '3fa8c15e7d90b264' # hex
- file: power_cycle.sh
  text: |
    bmc="$1"
    ipmitool -I lanplus -H "$bmc" -U ADMIN -P 'QXHTRBVKMWZD' chassis power cycle
    sleep 30
  password: 'QXHTRBVKMWZD' # random
- file: offsite_pack.sh
  text: |
    cd /var/backups
    7z a -mhe=on -p'Oma&Opa1961' photos.7z /srv/photos
    rclone copy photos.7z remote:family
  password: 'Oma&Opa1961' # word
- file: ci_keychain.sh
  text: |
    security create-keychain -p "" build.keychain
    security import dist.p12 -k build.keychain -P 'w4$Nf8!Ty2@Hk' -T /usr/bin/codesign
    security list-keychains -s build.keychain
  password: 'w4$Nf8!Ty2@Hk' # random-signs
- file: list_staff.sh
  text: |
    ldapsearch -x -H ldaps://ldap.example.edu \
      -D 'cn=manager,dc=example,dc=edu' -w 'Semester2023' \
      -b 'ou=staff,dc=example,dc=edu' mail
  password: 'Semester2023' # year
- file: trigger_build.sh
  text: |
    job=nightly-release
    curl -fsS -X POST -u 'ravi:cricket@183' \
      "https://ci.example.com/job/$job/build"
  password: 'cricket@183' # word
- file: seal_dump.sh
  text: |
    pg_dump crm |
      openssl enc -aes-256-cbc -pbkdf2 -k 'Vn2Ce7Ju+Qa4Zx9Ho1Sy6Kf3Wm8Dt5Lb' -out crm.sql.enc
    chmod 600 crm.sql.enc
  password: 'Vn2Ce7Ju+Qa4Zx9Ho1Sy6Kf3Wm8Dt5Lb' # base64
- file: rabbit_users.sh
  text: |
    rabbitmqctl add_vhost shipping
    rabbitmqctl add_user labels r9BtX4mKe2UyF7
    rabbitmqctl set_permissions -p shipping labels '.*' '.*' '.*'
  password: 'r9BtX4mKe2UyF7' # random
- file: hotspot.sh
  text: |
    rfkill unblock wifi
    wpa_passphrase "Cabin" "marshmallows-by-the-lake" >> /etc/wpa_supplicant/wpa_supplicant.conf
    wpa_cli -i wlan0 reconfigure
  password: 'marshmallows-by-the-lake' # phrase
- file: renew_ticket.bash
  text: |
    kdestroy -q
    kinit etl@CORP.EXAMPLE <<< 'H@d00pJung1e'
    hdfs dfs -put "$1" /landing/
  password: 'H@d00pJung1e' # leet
- file: fetch_scans.sh
  text: |
    cd "$HOME/scans"
    smbclient //nas/office -U 'helga%Knoedel_55' -c 'cd scans; prompt; mget *.pdf'
    ls -1 | wc -l
  password: 'Knoedel_55' # word
- file: wiki_guard.sh
  text: |
    install -d /etc/nginx/auth
    htpasswd -bBc /etc/nginx/auth/wiki editors 'Gutenberg1455!'
    nginx -s reload
  password: 'Gutenberg1455!' # year
- file: update_box.zsh
  text: |
    print "updating packages"
    echo 'trustno1!' | sudo -S apt-get -y upgrade
    print "done"
  password: 'trustno1!' # weak
- file: poll_ups.sh
  text: |
    snmpwalk -v3 -l authNoPriv -u nagios \
      -a SHA -A 'Zc5Hq8Ln2Xv7Bd4T' \
      ups1.lan 1.3.6.1.2.1.33.1.2
  password: 'Zc5Hq8Ln2Xv7Bd4T' # random
- file: Join-Domain.ps1
  text: |
    $cred = New-Object PSCredential('CORP\joiner',
        (ConvertTo-SecureString 'Packers#12fan' -AsPlainText -Force))
    Add-Computer -DomainName corp.example -Credential $cred -Restart
  password: 'Packers#12fan' # word
- file: Sign-Installer.ps1
  text: |
    $msi = Get-Item .\out\Setup.msi
    & signtool.exe sign /f .\build\codesign.pfx /p 'm7*Gd2^Qx9!Ub4&Ks6#e' /fd SHA256 $msi.FullName
    if ($LASTEXITCODE) { throw 'signing failed' }
  password: 'm7*Gd2^Qx9!Ub4&Ks6#e' # random-signs
- file: Map-Drives.ps1
  text: |
    $net = New-Object -ComObject WScript.Network
    $net.MapNetworkDrive('S:', '\\files\sales', $false, 'CORP\sales', 'Spring2025!')
    Get-PSDrive S
  password: 'Spring2025!' # year
- file: Register-Cleanup.ps1
  text: |
    $script = 'C:\ops\cleanup.cmd'
    schtasks /Create /TN Cleanup /SC DAILY /TR $script /RU CORP\svc_tasks /RP 'J@n1t0r_0nDuty'
    schtasks /Run /TN Cleanup
  password: 'J@n1t0r_0nDuty' # leet
- file: Import-WebCert.ps1
  text: |
    $cert = [Security.Cryptography.X509Certificates.X509Certificate2]::new(
        'C:\certs\intranet.pfx', 'Unsalted-Pretzel-Canyon3')
    $store.Add($cert)
  password: 'Unsalted-Pretzel-Canyon3' # phrase
- file: logon.bat
  text: |
    @echo off
    net use P: \\server\praxis Zahnarzt!32 /user:empfang /persistent:no
    start "" P:\termine.exe
  password: 'Zahnarzt!32' # word
- file: restore_db.cmd
  text: |
    @echo off
    sqlcmd -S .\SQLEXPRESS -U sa -P Tg3xR8bNw5Jq -i restore.sql
    if errorlevel 1 pause
  password: 'Tg3xR8bNw5Jq' # random
- file: lab_account.bat
  text: |
    rem classroom image
    net user student school123 /add
    net localgroup Users student /add
  password: 'school123' # weak
- file: 003_reporting_user.sql
  text: |
    CREATE DATABASE IF NOT EXISTS reporting;
    CREATE USER 'metabase'@'%' IDENTIFIED BY 'Barolo1996$';
    GRANT SELECT ON reporting.* TO 'metabase'@'%';
  password: 'Barolo1996$' # year
- file: seed_staff.sql
  text: |
    INSERT INTO staff VALUES
      (1, 'nurse.adams', crypt('nightshift#3B', gen_salt('bf')), now());
    SELECT setval('staff_id_seq', 1);
  password: 'nightshift#3B' # word
- file: encrypt_ibans.sql
  text: |
    UPDATE suppliers
       SET iban_enc = pgp_sym_encrypt(iban, 'd05b7e3a9c2f4168be47a0d3f91c6e25')
     WHERE iban_enc IS NULL;
  password: 'd05b7e3a9c2f4168be47a0d3f91c6e25' # hex
- file: linked_server.sql
  text: |
    EXEC sp_addlinkedserver 'WAREHOUSE', 'SQL Server';
    EXEC sp_addlinkedsrvlogin 'WAREHOUSE', 'false', NULL, 'link_ro', 'S2!yv8#Lc5_Pm';
    GO
  password: 'S2!yv8#Lc5_Pm' # random-signs
- file: month_end.sql
  text: |
    WHENEVER SQLERROR EXIT FAILURE
    CONNECT finance/Acc0unt4nt5@FINPRD
    EXEC close_period(SYSDATE);
  password: 'Acc0unt4nt5' # leet
- file: patient_view.sql
  text: |
    SELECT id,
           CAST(AES_DECRYPT(notes, 'anappleadaykeepsaway') AS CHAR) AS notes
    FROM consultations;
  password: 'anappleadaykeepsaway' # phrase
- file: bastion.tf
  text: |
    provisioner "remote-exec" {
      inline = [
        "echo 'ubuntu:Patagonia!66' | sudo chpasswd",
        "sudo systemctl restart ssh",
      ]
    }
  password: 'Patagonia!66' # word
- file: cache_task.tf
  text: |
    container_definitions = jsonencode([{
      name    = "warmup"
      image   = "redis:7"
      command = ["redis-cli", "-h", "cache", "-a", "eN6wA1kZr8Ty3HsC9uXf2Lqb", "PING"]
    }])
  password: 'eN6wA1kZr8Ty3HsC9uXf2Lqb' # random
- file: dashboards.tf
  text: |
    provider "grafana" {
      url  = "https://grafana.example.net"
      auth = "admin:Telescope2021"
    }
  password: 'Telescope2021' # year
- file: ingress_users.tf
  text: |
    locals {
      basic_users = join(":", ["metrics", bcrypt("walrus-pickle-orbit-denim")])
    }
  password: 'walrus-pickle-orbit-denim' # phrase
- file: docker-compose.yml
  text: |
    services:
      sftp:
        image: atmoz/sftp
        command: partner:guacamole_81:1001::upload
        ports: ["2222:22"]
  password: 'guacamole_81' # word
- file: mariadb-statefulset.yaml
  text: |
    livenessProbe:
      exec:
        command: ["mysqladmin", "ping", "-uroot", "-pL4vC9pWj2Rz7GnYe"]
      periodSeconds: 20
  password: 'L4vC9pWj2Rz7GnYe' # random
- file: publish-image.yml
  text: |
    steps:
      - uses: actions/checkout@v4
      - run: echo 'Wh@l3R1der88' | docker login registry.example.com -u ci --password-stdin
      - run: docker push registry.example.com/api:latest
  password: 'Wh@l3R1der88' # leet
- file: consul_agents.yml
  text: |
    - name: Start the agent
      ansible.builtin.command:
        argv: [consul, agent, -config-dir=/etc/consul.d, -encrypt, "pY7cF2xNw9Ga4Ue1Zs6Mh3Rk8Bq0Tv5Lj+DoWi/nKXg="]
  password: 'pY7cF2xNw9Ga4Ue1Zs6Mh3Rk8Bq0Tv5Lj+DoWi/nKXg=' # base64
- file: .gitlab-ci.yml
  text: |
    deploy:
      stage: deploy
      script:
        - lftp -u 'florist,tulips4Anna!' ftp.example.nl -e 'mirror -R dist www; quit'
  password: 'tulips4Anna!' # word
- file: graph-stack.yaml
  text: |
    neo4j:
      image: neo4j:5
      environment:
        NEO4J_AUTH: neo4j/sixdegreesofbacon
  password: 'sixdegreesofbacon' # phrase
- file: heartbeat-cronjob.yaml
  text: |
    containers:
      - name: beat
        image: eclipse-mosquitto
        command: [mosquitto_pub, -h, broker, -u, cron, -P, "8x_Rj-4Fq.Wt7!Nb", -t, beat, -m, up]
  password: '8x_Rj-4Fq.Wt7!Nb' # random-signs
- file: Dockerfile
  text: |
    FROM debian:bookworm-slim
    RUN apt-get update && apt-get install -y openssh-server
    RUN echo 'root:toor1234' | chpasswd
    CMD ["/usr/sbin/sshd", "-D"]
  password: 'toor1234' # weak
- file: Dockerfile.keycloak
  text: |
    FROM jboss/keycloak:16.1.1
    RUN /opt/jboss/keycloak/bin/add-user-keycloak.sh -r master -u admin -p 'Casablanca1942'
    EXPOSE 8080
  password: 'Casablanca1942' # year
- file: builder.Dockerfile
  text: |
    FROM alpine:3.20
    COPY fonts.zip /tmp/
    RUN unzip -P Hx9eD4sVk7Mb2Qy /tmp/fonts.zip -d /usr/share/fonts
  password: 'Hx9eD4sVk7Mb2Qy' # random
- file: Containerfile
  text: |
    FROM fedora:40
    RUN dnf -y install samba && useradd media
    RUN yes 'popcorn+movie7' | smbpasswd -s -a media
  password: 'popcorn+movie7' # word
- file: Makefile
  text: |
    release: dist
    	python -m twine check dist/*
    	python -m twine upload -r internal -u builder -p 'Sn@k3Ch4rmer' dist/*
  password: 'Sn@k3Ch4rmer' # leet
- file: fixtures.mk
  text: |
    .PHONY: restore
    restore:
    	mongorestore -h mongo -u loader -p 6c2e91f4a07d5b38c1e6 --drop dump/
  password: '6c2e91f4a07d5b38c1e6' # hex
- file: GNUmakefile
  text: |
    %.tar.gz.gpg: %.tar.gz
    	echo 'le-chat-dort-sur-le-piano' | gpg --batch --passphrase-fd 0 -c $<
    	sha256sum $@ > $@.sha256
  password: 'le-chat-dort-sur-le-piano' # phrase
- file: justfile
  text: |
    cluster-login:
        oc login https://api.ocp.example:6443 -u developer -p 'Peloton#21km'
        oc project staging
  password: 'Peloton#21km' # word
- file: Jenkinsfile
  text: |
    stage('Mirror') {
      steps {
        sh 'skopeo copy --dest-creds mirror:u5KzB8rTg3NxP6wJa1 oci:build docker://registry.example/app'
      }
    }
  password: 'u5KzB8rTg3NxP6wJa1' # random
- file: Vagrantfile
  text: |
    config.vm.provision "shell", inline: <<-SHELL
      apt-get install -y mariadb-server
      mariadb -e "GRANT ALL ON app.* TO app@localhost IDENTIFIED BY 'developer1'"
    SHELL
  password: 'developer1' # weak
- file: sync_roster.pl
  text: |
    use DBI;
    my $dbh = DBI->connect('dbi:Pg:dbname=rowing', 'cox', 'Henley2009', { RaiseError => 1 });
    my $crew = $dbh->selectall_arrayref('SELECT * FROM crew');
  password: 'Henley2009' # year
- file: Portal.pm
  text: |
    my $ua = LWP::UserAgent->new;
    $ua->credentials('portal.example.org:443', 'Members', 'crawler', 'c3#Yk7$Dp1%Vh9');
    my $res = $ua->get($url);
  password: 'c3#Yk7$Dp1%Vh9' # random-signs
- file: survey_pull.R
  text: |
    library(httr)
    resp <- GET(export_url, authenticate("fieldteam", "puffin.count27"))
    counts <- read.csv(text = content(resp, "text"))
  password: 'puffin.count27' # word
- file: load_trials.m
  text: |
    % pull the latest runs
    conn = database('labdb', 'physio', 'N3ur0n$pike');
    trials = fetch(conn, 'SELECT * FROM trials');
    close(conn);
  password: 'N3ur0n$pike' # leet
- file: Transactors.scala
  text: |
    val xa = HikariTransactor.newHikariTransactor[IO](
      "org.postgresql.Driver", jdbcUrl,
      "bookings", "Gq2Ws7EfY4hV9kRm",
      connectEC)
  password: 'Gq2Ws7EfY4hV9kRm' # random
- file: build.sbt
  text: |
    publishTo := Some("releases" at "https://nexus.example.com/repository/releases")
    credentials += Credentials("Sonatype Nexus Repository Manager", "nexus.example.com", "deployer", "ShipItOnFriday99")
    publishMavenStyle := true
  password: 'ShipItOnFriday99' # phrase
- file: CleanupOrders.groovy
  text: |
    import groovy.sql.Sql
    def sql = Sql.newInstance('jdbc:h2:tcp://h2/orders', 'ops', 'Oktoberfest2019', 'org.h2.Driver')
    sql.execute 'DELETE FROM orders WHERE cancelled'
  password: 'Oktoberfest2019' # year
- file: magic_link.ex
  text: |
    def build(user) do
      Plug.Crypto.sign("K9dWq3Zt/Ye6Bm1Xr8Fh4Nc+Ls7Vg2Pj0Ua5ToHi3RwEy6Mb", "magic link", user.id)
    end
  password: 'K9dWq3Zt/Ye6Bm1Xr8Fh4Nc+Ls7Vg2Pj0Ua5ToHi3RwEy6Mb' # base64
- file: billing_db.erl
  text: |
    connect() ->
        {ok, C} = epgsql:connect("pg.internal", "billing", "kanelbulle_4", [{database, "billing"}]),
        C.
  password: 'kanelbulle_4' # word
- file: cluster_boot.exs
  text: |
    {:ok, _} = Node.start(:"worker@app1")
    Node.set_cookie(:"MZQKXRWPDTBHNVYCJFLA")
    Node.connect(:"main@app0")
  password: 'MZQKXRWPDTBHNVYCJFLA' # random
- file: tracker.clj
  text: |
    (defn open-issues []
      (client/get (str base "/issues")
                  {:basic-auth ["bot" "parens-all-the-way-down"] :as :json}))
  password: 'parens-all-the-way-down' # phrase
- file: Fetch.hs
  text: |
    fetchReport mgr = do
      req <- applyBasicAuth "analyst" "L4mbd@C4lc" <$> parseRequest reportUrl
      responseBody <$> httpLbs req mgr
  password: 'L4mbd@C4lc' # leet
- file: feedback_sender.dart
  text: |
    Future<void> sendFeedback(Message message) async {
      final server = gmail('feedback@example.com', 'vqhz ktrm bwxe ndpl');
      await send(message, server);
    }
  password: 'vqhz ktrm bwxe ndpl' # random
- file: local_cipher.dart
  text: |
    final iv = IV.fromSecureRandom(16);
    final encrypter = Encrypter(AES(Key.fromBase16('92e5a0c73b1f48d6a7c24e08f5b93d61')));
    final sealed = encrypter.encrypt(note, iv: iv);
  password: '92e5a0c73b1f48d6a7c24e08f5b93d61' # hex
- file: BudgetSheet.bas
  text: |
    Sub UnlockBudget()
        Worksheets("Budget").Unprotect "Margaret1958"
        Range("B2:F40").Locked = False
    End Sub
  password: 'Margaret1958' # year
- file: UploadForm.vb
  text: |
    Private Sub SendFile(path As String)
        My.Computer.Network.UploadFile(path, "ftp://ftp.example.com/in/day.csv", "till3", "Fish&Chips49")
    End Sub
  password: 'Fish&Chips49' # word
- file: Mailer.fs
  text: |
    use client = new MailKit.Net.Smtp.SmtpClient()
    client.Connect("smtp.example.dk", 465, true)
    client.Authenticate("faktura", "b!6Tz@3Mq#8Ew$1Yr%5Kd^7u")
  password: 'b!6Tz@3Mq#8Ew$1Yr%5Kd^7u' # random-signs
- file: BackupManager.m
  text: |
    NSString *dest = NSTemporaryDirectory();
    sqlite3_open([[dest stringByAppendingPathComponent:@"log.db"] UTF8String], &db);
    sqlite3_key(db, "Marathon42k!", 12);
  password: 'Marathon42k!' # word
- file: assay_db.jl
  text: |
    using MySQL, DBInterface
    conn = DBInterface.connect(MySQL.Connection, "lims.lab", "chem", "Avogadro6022"; db="assays")
    df = DataFrame(DBInterface.execute(conn, "SELECT * FROM plates"))
  password: 'Avogadro6022' # word
- file: forum_store.nim
  text: |
    import db_connector/db_postgres
    let db = open("localhost", "forum", "sunshine7", "forum")
    echo db.getValue(sql"select count(*) from posts")
  password: 'sunshine7' # weak
- file: router_save.exp
  text: |
    spawn telnet edge-rtr
    expect "Username:" { send "noc\r" }
    expect ":" { send "Packet2018$\r" }
    expect ">" { send "show version\r" }
  password: 'Packet2018$' # year
- file: haproxy.cfg
  text: |
    listen stats
        bind :8404
        stats enable
        stats auth ops:y7FcJ2nSx9Ud4Ke
  password: 'y7FcJ2nSx9Ud4Ke' # random
- file: upsmon.conf
  text: |
    MINSUPPLIES 1
    MONITOR rack@localhost 1 monuser Bl4ck0ut!99 primary
    SHUTDOWNCMD "/sbin/shutdown -h +0"
  password: 'Bl4ck0ut!99' # leet
- file: sentinel.conf
  text: |
    port 26379
    sentinel monitor main redis-a 6379 2
    sentinel auth-user main watcher
    user watcher on >f47b0d82c5e9136a8f2d70c4b9e1a563d8c20f7b ~* &* +@all
  password: 'f47b0d82c5e9136a8f2d70c4b9e1a563d8c20f7b' # hex
- file: tunnel.service
  text: |
    [Service]
    ExecStart=/usr/bin/ss-server -s 0.0.0.0 -p 8388 -m aes-256-gcm -k woaichihuoguo888
    Restart=on-failure
  password: 'woaichihuoguo888' # phrase
- file: package.json
  text: |
    "scripts": {
      "build": "vite build",
      "protect": "staticrypt dist/index.html -p Honeymoon2022 --short"
    }
  password: 'Honeymoon2022' # year
- file: reports.cron
  text: |
    MAILTO=ops@example.org
    # pull the export before the office opens
    15 5 * * 1-5 sqlplus -s hr/Onboard_247@HRPRD @/opt/hr/export.sql
  password: 'Onboard_247' # word
- file: orders.http
  text: |
    ### list open orders
    GET https://api.example.com/orders?state=open
    Authorization: Basic tester s4XmQ9vHb2ZtL7cR
    Accept: application/json
  password: 's4XmQ9vHb2ZtL7cR' # random
- file: appliance.robot
  text: |
    *** Test Cases ***
    Shell Is Reachable
        Open Connection    ${HOST}
        Login    service    Terminator#T800
  password: 'Terminator#T800' # word
- file: radius_users.conf
  text: |
    # server, shared value, timeout
    radius1.example.net:1812    Q5r!Zg8^Ne2@Cw    3
    # fall back to local accounts when unreachable
  password: 'Q5r!Zg8^Ne2@Cw' # random-signs
- file: vpn_hub.nix
  text: |
    systemd.services.edge = {
      wantedBy = [ "multi-user.target" ];
      script = "${pkgs.n2n}/bin/edge -f -c homelab -k Tw8Nk3Yb6Ez1Hq9Sx4Cf7g== -l hub.example:7654";
    };
  password: 'Tw8Nk3Yb6Ez1Hq9Sx4Cf7g==' # base64
- file: mount_share.applescript
  text: |
    tell application "Finder"
        mount volume "smb://studio:Picasso1937@nas.local/artwork"
    end tell
  password: 'Picasso1937' # year
- file: FtpSync.pas
  text: |
    begin
      if not FtpPutFile('ftp.example.it', '21', 'listino.csv', LocalPath, 'negozio', 'ForzaNapoli!10') then
        ShowMessage('Invio non riuscito');
    end;
  password: 'ForzaNapoli!10' # word
- file: save_slot.gd
  text: |
    func save(data: Dictionary) -> void:
        var f = FileAccess.open_encrypted_with_pass("user://slot1.sav", FileAccess.WRITE, "no-cheating-little-brother")
        f.store_var(data)
  password: 'no-cheating-little-brother' # phrase
- file: deploy_wallet.mjs
  text: |
    const json = await readFile('wallets/deployer.json', 'utf8');
    const wallet = await Wallet.fromEncryptedJson(json, 'A8f&Lw3*Xp6!Jz9#Rv2c');
    const factory = new ContractFactory(abi, bytecode, wallet.connect(provider));
  password: 'A8f&Lw3*Xp6!Jz9#Rv2c' # random-signs
- file: restart_cluster.jy
  text: |
    # run with wlst.sh
    connect('weblogic', 'weblogic12', 't3://admin-host:7001')
    shutdown('appCluster', 'Cluster')
    start('appCluster', 'Cluster')
  password: 'weblogic12' # weak
- file: minecraft_backup.sh
  text: |
    cd /srv/minecraft
    mcrcon -H localhost -p 'Cr33p3rB00m' save-off save-all
    tar czf "/backups/world-$(date +%s).tgz" world
  password: 'Cr33p3rB00m' # leet
- file: bucket_alias.fish
  text: |
    function setup_buckets
        mc alias set lab https://s3.lab.example labadmin X3hPe8UwK5nDy1GtB6
        mc mb --ignore-existing lab/datasets
    end
  password: 'X3hPe8UwK5nDy1GtB6' # random
- file: two_factor.py
  text: |
    def current_code():
        totp = pyotp.TOTP(base64.b32encode(bytes.fromhex("1d8f63b9e2a70c54f8b1d96e03a7c245e6b08f3a")).decode())
        return totp.now()
  password: '1d8f63b9e2a70c54f8b1d96e03a7c245e6b08f3a' # hex
- file: ContactSync.java
  text: |
    XMPPTCPConnection xmpp = new XMPPTCPConnection(config);
    xmpp.connect();
    xmpp.login("frontoffice", "HakunaMatataRafiki");
  password: 'HakunaMatataRafiki' # phrase
