database_name: workaudit
sqlalchemy_uri: postgresql://bi@localhost:5432/workaudit
allow_file_upload: false
extra: {}
uuid: a4706fa4-c245-5895-b7d8-436493a34e07
version: 1.0.0
