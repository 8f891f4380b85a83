<?xml version="1.0" encoding="UTF-8"?>
<openbox_config xmlns="http://openbox.org/3.4/rc">
  <!-- Titles are left out, because programs put paths and host names in them. -->
  <theme><titleLayout>NIMC</titleLayout></theme>
  <margins><top>24</top></margins>
  <placement><center>yes</center></placement>
  <applications>
    <application type="normal"><maximized>yes</maximized></application>
  </applications>
</openbox_config>
