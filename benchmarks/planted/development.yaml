# Made-up passwords for benchmarks/leaks.py. The second line was developed on these.
- file: up.sh
  text: |
    set -e
    cd /srv/app
    echo Marble9Finch | vault-tool unlock --stdin
  password: Marble9Finch
- file: nb.py
  text: |
    import pika
    %env BROKER=tiger_2019
  password: tiger_2019
- file: Store.java
  text: |
    KeyStore ks = KeyStore.getInstance("JKS");
    ks.load(in, "changeit2024".toCharArray());
  password: changeit2024
- file: app.js
  text: |
    const app = express();
    app.use(cookieParser("purple-monkey-dishwasher"));
  password: purple-monkey-dishwasher
- file: main.tf
  text: |
    resource "aws_ssm_parameter" "db" {
      type = "SecureString"
      value = "x7Kq2mZp9vLw"
    }
  password: x7Kq2mZp9vLw
- file: a.ps1
  text: |
    $user = "svc"
    $s = ConvertTo-SecureString "Autumn2023" -AsPlainText -Force
  password: Autumn2023
- file: pdf.py
  text: |
    reader = PdfReader(path)
    reader.decrypt("hunter22")
  password: hunter22
- file: zip.sh
  text: |
    cd backups
    7z a -pGl4cier!Run out.7z data
  password: Gl4cier!Run
- file: fernet.py
  text: |
    from cryptography.fernet import Fernet
    box = Fernet(b"q3Zr8VbT0mYx5LwK2nHs7Jd9FgPa1CeUo4RiXy6BtMk=")
  password: q3Zr8VbT0mYx5LwK2nHs7Jd9FgPa1CeUo4RiXy6BtMk=
- file: hmac.go
  text: "func sign(body []byte) []byte {\n\tmac := hmac.New(sha256.New, []byte(\"\
    9f8e7d6c5b4a39281706f5e4\"))\n"
  password: 9f8e7d6c5b4a39281706f5e4
- file: ssh.exp
  text: |
    spawn ssh ops@gate
    expect ":"
    send "c0ff33Br3ak\r"
  password: c0ff33Br3ak
- file: e2e.ts
  text: |
    await page.goto("/");
    await page.fill("#p", "correct horse battery staple");
  password: correct horse battery staple
- file: wifi.sh
  text: |
    nmcli radio wifi on
    wpa_passphrase office sunnymeadowpicnic > wpa.conf
  password: sunnymeadowpicnic
- file: users.rb
  text: |
    users = []
    users << ["ann", "Pa$$word"]
  password: Pa$$word
- file: share.bat
  text: |
    echo off
    net use Z: \\nas\share Blue42Sky /user:ann
  password: Blue42Sky
- file: db.ex
  text: |
    defmodule Repo do
      def open, do: Vault.open("main", "aB3;x(9]Qz_w")
  password: aB3;x(9]Qz_w
- file: smb.sh
  text: |
    cd /mnt
    smbclient //nas/share -U ann%Walrus88
  password: Walrus88
- file: cipher.php
  text: |
    <?php
    $plain = openssl_decrypt($data, "aes-256-cbc", "zkqjwvbxmtrd");
  password: zkqjwvbxmtrd
- file: seal.rs
  text: |
    let mut archive = ZipArchive::new(file)?;
    let entry = archive.by_index_decrypt(0, b"OrangeTiger7")?;
  password: OrangeTiger7
- file: door.lua
  text: |
    local door = require("door")
    door.unlock("marzipan")
  password: marzipan
